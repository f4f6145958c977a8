//! Products, factorisations and solves on stacks of matrices. The last two go a column at a time.

use burn::tensor::Tensor;

use super::context::Context;
use super::operations::join;

/// The flat array of `shape` as `[matrix, row, column]`.
pub(super) fn stacked(flat: Tensor<1>, shape: &[usize]) -> Tensor<3> {
    let (batch, matrix) = shape.split_at(shape.len() - 2);
    flat.reshape([batch.iter().product(), matrix[0], matrix[1]])
}

pub(super) fn product([a, b]: [Tensor<3>; 2], transpose: [bool; 2]) -> Tensor<3> {
    let [a, b] = [(a, transpose[0]), (b, transpose[1])].map(|(x, flip)| if flip { x.transpose() } else { x });
    match a.dims()[0] {
        // CPU backends share one product among threads, but a stack only matrix by matrix.
        1 => a.squeeze_dim::<2>(0).matmul(b.squeeze_dim(0)).unsqueeze(),
        _ => a.matmul(b),
    }
}

/// A matrix that is not positive definite gives NaN.
pub(super) fn cholesky(mut rest: Tensor<3>, context: &Context) -> Tensor<3> {
    let [count, n, _] = rest.dims();
    let mut columns = Vec::new();
    for done in 0..n {
        let (first, left) = (rest.clone().narrow(2, 0, 1), n - done - 1);
        let column = first.clone() / first.narrow(1, 0, 1).sqrt();
        if left > 0 {
            let below = column.clone().narrow(1, 1, left);
            rest = rest.narrow(1, 1, left).narrow(2, 1, left) - below.clone() * below.transpose();
        }
        columns.push(if done == 0 { column } else { join(vec![context.zeros([count, done, 1]), column], 1) });
    }
    join(columns, 2)
}

pub(super) fn solve_lower(lower: Tensor<3>, mut right: Tensor<3>, transpose: bool) -> Tensor<3> {
    let n = lower.dims()[1];
    let lower = if transpose { lower.transpose() } else { lower };
    let mut rows = Vec::new();
    for done in 0..n {
        let left = n - done - 1;
        // Where the row being solved, and those left, lie in the whole and in what remains of the right side.
        let ([row, others], [here, rest]) =
            if transpose { ([left, 0], [left, 0]) } else { ([done, done + 1], [0, 1]) };
        let column = lower.clone().narrow(2, row, 1);
        let solved = right.clone().narrow(1, here, 1) / column.clone().narrow(1, row, 1);
        if left > 0 {
            right = right.narrow(1, rest, left) - column.narrow(1, others, left) * solved.clone();
        }
        rows.push(solved);
    }
    if transpose {
        rows.reverse();
    }
    join(rows, 1)
}
