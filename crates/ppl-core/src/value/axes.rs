//! Named axes, and the one rule by which operands line up.

use smallvec::SmallVec;

use super::{Value, check_size};
use crate::array::Dims;
use crate::error::{Error, Result, error};
use crate::graph::{Args, Id, Interner};
use crate::run::Run;
use crate::site::Batch;

/// The named axes of a run, numbered as they appear. An axis is a name with a size.
#[derive(Default)]
pub(crate) struct Axes {
    known: Vec<(String, usize)>,
    numbers: rustc_hash::FxHashMap<(String, usize), usize>,
    pub lists: Interner,
    /// For the axis of each plate entered so far, the batch that it holds, unless it is whole.
    pub batches: rustc_hash::FxHashMap<usize, Option<Batch>>,
}

impl Axes {
    pub fn number(&mut self, name: &str, size: usize) -> usize {
        *self.numbers.entry((name.to_owned(), size)).or_insert_with_key(|axis| {
            self.known.push(axis.clone());
            self.known.len() - 1
        })
    }

    pub fn name(&self, axis: usize) -> &str {
        &self.known[axis].0
    }

    pub fn size(&self, axis: usize) -> usize {
        self.known[axis].1
    }

    pub fn batch(&self, axis: usize) -> Option<Batch> {
        self.batches.get(&axis).copied().flatten()
    }

    /// What to do, if one of `names` holds a batch and `sizes` has the size of its whole plate.
    pub fn batch_hint(&self, names: &[usize], sizes: &[usize]) -> Option<String> {
        names.iter().find_map(|&axis| {
            let Batch { size, rows } = self.batch(axis).filter(|batch| sizes.contains(&batch.size))?;
            let (name, len) = (self.name(axis), self.size(axis));
            let remedy = if rows.is_some() { "pick those with `rows.take(..)`" } else { "pass only those" };
            Some(format!("; the plate `{name}` holds a batch of {len} of its {size} rows, so {remedy}"))
        })
    }

    /// Such as `[school: 8, 3]`.
    pub fn describe(&self, names: &[usize], shape: &[usize]) -> String {
        let entry = |(i, size): (usize, &usize)| match names.get(i) {
            Some(&axis) => format!("{}: {size}", self.name(axis)),
            None => size.to_string(),
        };
        format!("[{}]", shape.iter().enumerate().map(entry).collect::<Vec<_>>().join(", "))
    }

    pub fn check_distinct(&self, names: &[usize]) -> Result<()> {
        for (i, &axis) in names.iter().enumerate() {
            if let Some(&other) = names[..i].iter().find(|&&other| self.name(other) == self.name(axis)) {
                let (name, sizes) = (self.name(axis), [self.size(other), self.size(axis)]);
                let hint = self.batch_hint(&[other, axis], &sizes).unwrap_or_else(|| "; rename one".into());
                return Err(error!(Shape, "two axes named `{name}` meet, of sizes {sizes:?}{hint}"));
            }
        }
        Ok(())
    }
}

/// An axis of a [`Value`]: a position from 0, a negative position counted from the end, or a name.
pub trait Axis: Locate {}

pub enum Place<'a> {
    Position(i64),
    Name(&'a str),
}

pub trait Locate {
    fn place(&self) -> Place<'_>;
}

impl Axis for i32 {}
impl Locate for i32 {
    fn place(&self) -> Place<'_> {
        Place::Position(i64::from(*self))
    }
}

impl Axis for usize {}
impl Locate for usize {
    fn place(&self) -> Place<'_> {
        Place::Position(i64::try_from(*self).unwrap_or(i64::MAX))
    }
}

impl Axis for &str {}
impl Locate for &str {
    fn place(&self) -> Place<'_> {
        Place::Name(self)
    }
}

/// A node with the names of its leading axes.
#[derive(Clone)]
pub(crate) struct Tensor {
    pub id: Id,
    pub names: Dims,
}

impl Tensor {
    pub fn unnamed(id: Id) -> Self {
        Self { id, names: Dims::new() }
    }
}

/// One of the arrays to line up.
#[derive(Clone)]
pub(crate) struct Operand {
    pub tensor: Tensor,
    /// What errors call it, if it is more than an operand.
    pub label: &'static str,
    /// Trailing axes that are its own and take no part, such as the two of a matrix.
    pub own: usize,
    /// Further own axes, before those, which it may leave out.
    pub optional: usize,
}

impl Operand {
    pub fn new(tensor: Tensor, own: usize) -> Self {
        Self { tensor, label: "", own, optional: 0 }
    }
}

/// Axes that operands share: the named ones, then the others.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    pub names: Dims,
    pub shape: Dims,
}

impl Run {
    pub fn describe(&self, tensor: &Tensor) -> String {
        self.axes.describe(&tensor.names, self.graph.shape(tensor.id))
    }

    /// The open plates.
    pub fn plate_frame(&self) -> Frame {
        Frame {
            names: self.plates[..].into(),
            shape: self.plates.iter().map(|&axis| self.axes.size(axis)).collect(),
        }
    }

    pub fn position(&self, tensor: &Tensor, axis: &impl Axis) -> Result<usize> {
        let rank = self.graph.shape(tensor.id).len() as i64;
        let (found, shown) = match axis.place() {
            Place::Position(i) => {
                ((-rank..rank).contains(&i).then(|| i.rem_euclid(rank) as usize), i.to_string())
            }
            Place::Name(name) => {
                (tensor.names.iter().position(|&a| self.axes.name(a) == name), format!("`{name}`"))
            }
        };
        found.ok_or_else(|| error!(Shape, "a value of shape {} has no axis {shown}", self.describe(tensor)))
    }

    /// Nodes that are scalars or have one common shape, and the names of its axes.
    pub fn broadcast_together(&mut self, values: &[Value]) -> Result<(Args, Dims)> {
        let tensors = values.iter().map(|&value| self.tensor(value)).collect::<Result<SmallVec<[_; 3]>>>()?;
        let mut arrays = tensors.iter().filter(|tensor| !self.graph.is_scalar(tensor.id));
        let first = arrays.next().unwrap_or(&tensors[0]);
        if arrays.all(|other| {
            other.names == first.names && self.graph.shape(other.id) == self.graph.shape(first.id)
        }) {
            return Ok((tensors.iter().map(|tensor| tensor.id).collect(), first.names.clone()));
        }
        if let [a, b] = &tensors[..] {
            self.refuse_named_outer(a, b).and(self.refuse_named_outer(b, a))?;
        }
        let mut operands: Vec<Operand> = tensors.into_iter().map(|tensor| Operand::new(tensor, 0)).collect();
        let frame = self.align(&mut operands, &Frame::default(), &[])?;
        let ids =
            operands.iter().map(|operand| self.graph.broadcast(operand.tensor.id, &frame.shape)).collect();
        Ok((ids, frame.names))
    }

    /// `x.column() - x` is meant to give all pairs, but names would pair each entry with itself.
    fn refuse_named_outer(&mut self, column: &Tensor, row: &Tensor) -> Result<()> {
        let &[size] = self.graph.shape(row.id) else { return Ok(()) };
        let alike = !row.names.is_empty() && column.names == row.names;
        if alike
            && self.graph.shape(column.id) == [size, 1]
            && self.graph.reshape(row.id, &[size, 1]) == column.id
        {
            return Err(error!(
                Shape,
                "a vector of shape {} lines up with its own `column` by name, entry by entry; \
                 for the matrix of all pairs, take `let x = x.unnamed()` first",
                self.describe(row)
            ));
        }
        Ok(())
    }

    /// Rearranges each operand so that, but for its own axes, it broadcasts by NumPy's rule to the frame
    /// returned, which extends `base`. Axes in `kept` become an operand's own only as a last resort.
    pub fn align(&mut self, operands: &mut [Operand], base: &Frame, kept: &[usize]) -> Result<Frame> {
        let given = operands.to_vec();
        for operand in operands.iter_mut() {
            self.free_own_axes(operand, kept)?;
        }
        let names = self.joint_names(operands, base)?;
        let shared_rank =
            |run: &Self, operand: &Operand| run.graph.shape(operand.tensor.id).len() - operand.own;
        let unnamed = operands.iter().fold(base.shape.len() - base.names.len(), |most, operand| {
            let named =
                if operand.tensor.names.is_empty() { names.len() } else { operand.tensor.names.len() };
            most.max(shared_rank(self, operand).saturating_sub(named))
        });

        let mut shape: Dims = names.iter().map(|&axis| self.axes.size(axis)).collect();
        shape.resize(names.len() + unnamed - (base.shape.len() - base.names.len()), 1);
        shape.extend_from_slice(&base.shape[base.names.len()..]);
        for operand in operands.iter_mut() {
            if self.graph.is_scalar(operand.tensor.id) {
                continue;
            }
            let leading = shared_rank(self, operand).saturating_sub(unnamed);
            if operand.tensor.names.is_empty()
                && leading > 0
                && !self.meet(&mut operand.tensor, leading, &names)?
            {
                return Err(self.mismatch(&given, base));
            }
            let placed = self.place(&operand.tensor, &names, shape.len() + operand.own);
            operand.tensor = Tensor::unnamed(placed);
            for (joint, &size) in shape.iter_mut().zip(self.graph.shape(placed)).skip(names.len()) {
                match (*joint, size) {
                    (1, _) => *joint = size,
                    (joint, size) if joint == size || size == 1 => {}
                    _ => return Err(self.mismatch(&given, base)),
                }
            }
        }
        check_size(&shape)?;
        Ok(Frame { names, shape })
    }

    /// Leaves the operand with at least `own` unnamed axes, counting the optional ones into `own`.
    fn free_own_axes(&mut self, operand: &mut Operand, kept: &[usize]) -> Result<()> {
        let wanted = operand.own + operand.optional;
        loop {
            let tensor = &mut operand.tensor;
            let mut shape = self.graph.dims(tensor.id);
            let (named, unnamed) = (tensor.names.len(), shape.len() - tensor.names.len());
            if unnamed >= wanted {
                break;
            }
            let loose = tensor.names.iter().rposition(|axis| !kept.contains(axis));
            match loose.or(named.checked_sub(1).filter(|_| unnamed < operand.own)) {
                Some(position) => {
                    let mut order: Dims = (0..shape.len()).collect();
                    order[position..named].rotate_left(1);
                    tensor.id = self.graph.permute(tensor.id, &order);
                    tensor.names.remove(position);
                }
                None if unnamed < operand.own => {
                    let (subject, own) = (self.subject(operand), operand.own);
                    let wanted = ["a vector", "a matrix"].get(own - 1).unwrap_or(&"an array of higher rank");
                    return Err(error!(Shape, "{subject} should be {wanted}"));
                }
                None => {
                    shape.insert(named, 1);
                    tensor.id = self.graph.reshape(tensor.id, &shape);
                }
            }
        }
        (operand.own, operand.optional) = (wanted, 0);
        Ok(())
    }

    /// The names of `base`, then the others: in one operand's order if it has them all, else as first seen.
    fn joint_names(&self, operands: &[Operand], base: &Frame) -> Result<Dims> {
        let others = |operand: &Operand| -> Dims {
            operand.tensor.names.iter().copied().filter(|axis| !base.names.contains(axis)).collect()
        };
        let mut all: Dims = operands.iter().flat_map(others).collect();
        all.sort_unstable();
        all.dedup();
        let mut names = base.names.clone();
        names.extend(operands.iter().map(others).find(|own| own.len() == all.len()).unwrap_or(all));
        self.axes.check_distinct(&names)?;
        Ok(names)
    }

    /// Gives the first `leading` axes of an unnamed tensor the names that have their sizes, if there are such.
    fn meet(&mut self, tensor: &mut Tensor, leading: usize, names: &[usize]) -> Result<bool> {
        let shape = self.graph.dims(tensor.id);
        let sizes: Dims = shape[..leading].iter().copied().filter(|&size| size != 1).collect();
        let mut met = Dims::new();
        for &size in &sizes {
            let fitting: Dims = names.iter().copied().filter(|&axis| self.axes.size(axis) == size).collect();
            match fitting[..] {
                [axis] if !met.contains(&axis) => met.push(axis),
                [] | [_] => return Ok(false),
                _ => {
                    let listed: Vec<&str> = fitting.iter().map(|&axis| self.axes.name(axis)).collect();
                    let example =
                        &listed[..sizes.iter().filter(|&&other| other == size).count().min(listed.len())];
                    return Err(error!(
                        Shape,
                        "an array of shape {shape:?} could line up with the axes {listed:?} in more than one way, \
                         as each has size {size}; say which, as in `Value::from(x).named({example:?})`"
                    ));
                }
            }
        }
        tensor.id = self.graph.reshape(tensor.id, &[&sizes, &shape[leading..]].concat());
        tensor.names = met;
        Ok(true)
    }

    /// The tensor with `rank` axes: one for each of `names`, then its unnamed ones at the right.
    pub fn place(&mut self, tensor: &Tensor, names: &[usize], rank: usize) -> Id {
        let given = self.graph.dims(tensor.id);
        let positions = names.iter().map(|axis| tensor.names.iter().position(|own| own == axis));
        let order: Dims = positions.clone().flatten().chain(tensor.names.len()..given.len()).collect();
        let mut shape: Dims = positions.map(|position| position.map_or(1, |i| given[i])).collect();
        shape.resize(rank - (given.len() - tensor.names.len()), 1);
        shape.extend_from_slice(&given[tensor.names.len()..]);
        let ordered = self.graph.permute(tensor.id, &order);
        self.graph.reshape(ordered, &shape)
    }

    fn subject(&self, operand: &Operand) -> String {
        match operand.label {
            "" => format!("a value of shape {}", self.describe(&operand.tensor)),
            label => format!("`{label}` of shape {}", self.describe(&operand.tensor)),
        }
    }

    fn mismatch(&self, operands: &[Operand], base: &Frame) -> Error {
        let arrays = operands.iter().filter(|operand| !self.graph.is_scalar(operand.tensor.id));
        let mut listed: Vec<String> = arrays.take(6).map(|operand| self.subject(operand)).collect();
        let mut hint = match operands.iter().any(|operand| !operand.tensor.names.is_empty()) {
            true => {
                "; pick each row's entry with `take`, add a `column` to meet a further axis, \
                 or line up from the right with `unnamed`"
            }
            false => "",
        };
        if !base.shape.is_empty() {
            listed.push(format!("the site's shape {}", self.axes.describe(&base.names, &base.shape)));
            if !base.names.is_empty() {
                hint = "; a parameter needs one entry for each row of the plate, \
                        or, for a vector at each row, the distribution needs `.expand([k])`";
            }
        }
        let tensors = || operands.iter().map(|operand| &operand.tensor);
        let names: Dims = tensors().flat_map(|tensor| &tensor.names).chain(&base.names).copied().collect();
        let sizes: Dims = tensors().flat_map(|tensor| self.graph.dims(tensor.id)).collect();
        let hint = self.axes.batch_hint(&names, &sizes).unwrap_or_else(|| hint.to_owned());
        error!(Shape, "{} do not fit together{hint}", listed.join(" and "))
    }
}
