//! Owned arrays of numbers.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::error::{Result, error};

/// The sizes of an array's axes.
pub(crate) type Dims = SmallVec<[usize; 4]>;

/// A type that an [`Array`] can hold: `f64`, `f32`, `i32`, `i64`, `usize`, `u8` or `bool`.
pub trait Element: Stored + Copy + fmt::Debug + Send + Sync + 'static {}

/// The sealed half of [`Element`].
pub trait Stored: Sized {
    fn store(elements: Vec<Self>) -> Elements;
    fn view(elements: &Elements) -> Option<&[Self]>;
    fn as_f64(&self) -> f64;
}

macro_rules! elements {
    ($($variant:ident($type:ty) = $to_f64:expr),+) => {
        /// The type of an [`Array`]'s elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant),+
        }

        #[derive(Clone, PartialEq)]
        pub enum Elements {
            $($variant(Arc<Vec<$type>>)),+
        }

        impl Elements {
            fn element_type(&self) -> ElementType {
                match self { $(Self::$variant(_) => ElementType::$variant),+ }
            }

            fn len(&self) -> usize {
                match self { $(Self::$variant(all) => all.len()),+ }
            }

            fn widened(&self) -> Vec<f64> {
                match self { $(Self::$variant(all) => all.iter().map(Stored::as_f64).collect()),+ }
            }

            fn widen_into(&self, start: usize, out: &mut [f64]) {
                match self {
                    $(Self::$variant(all) => {
                        out.iter_mut().zip(&all[start..]).for_each(|(to, from)| *to = from.as_f64())
                    }),+
                }
            }

            fn get(&self, index: usize) -> &dyn fmt::Display {
                match self { $(Self::$variant(all) => &all[index]),+ }
            }
        }

        $(impl Element for $type {}
        impl Stored for $type {
            fn store(elements: Vec<Self>) -> Elements {
                Elements::$variant(Arc::new(elements))
            }
            fn view(elements: &Elements) -> Option<&[Self]> {
                if let Elements::$variant(all) = elements { Some(all) } else { None }
            }
            fn as_f64(&self) -> f64 {
                $to_f64(*self)
            }
        })+
    };
}

elements!(
    F64(f64) = f64::from,
    F32(f32) = f64::from,
    I32(i32) = f64::from,
    I64(i64) = |x| x as f64,
    Usize(usize) = |x| x as f64,
    U8(u8) = f64::from,
    Bool(bool) = f64::from
);

/// An owned, row-major array of any rank. It keeps its element type, and clones share the elements.
///
/// Data, initial values and results are arrays; inside a model the numbers are [`Value`](crate::Value)s.
///
/// ```
/// # use ppl_core::Array;
/// let counts = Array::new([2, 3], vec![1, 2, 3, 4, 5, 6])?;
/// assert_eq!(counts.shape(), [2, 3]);
/// assert_eq!(counts.as_slice::<i32>().unwrap()[4], 5);
/// assert_eq!(counts.to_f64()[4], 5.0);
/// assert_eq!(counts.to_string(), "[[1, 2, 3], [4, 5, 6]]");
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Array {
    shape: Dims,
    elements: Elements,
}

impl Array {
    /// Takes over `elements`, in row-major order. It is an error if they do not fill `shape`.
    pub fn new<T: Element>(shape: impl AsRef<[usize]>, elements: Vec<T>) -> Result<Self> {
        Self::from(elements).reshape(shape)
    }

    /// For callers that have made the elements from the shape.
    pub(crate) fn filled<T: Element>(shape: &[usize], elements: Vec<T>) -> Self {
        debug_assert_eq!(count(shape), Some(elements.len()));
        Self { shape: shape.into(), elements: T::store(elements) }
    }

    /// The same elements, shared, in another shape of the same size.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        if count(shape) != Some(self.len()) {
            return Err(error!(Shape, "{} elements do not fill the shape {shape:?}", self.len()));
        }
        Ok(Self { shape: shape.into(), elements: self.elements.clone() })
    }

    /// The size of each axis; empty for a scalar.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.elements.element_type()
    }

    /// The elements in row-major order, if they have type `T`.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        T::view(&self.elements)
    }

    /// The elements in row-major order as `f64`, copied only if they have another type. `true` is 1.
    pub fn to_f64(&self) -> Cow<'_, [f64]> {
        self.as_slice().map_or_else(|| Cow::Owned(self.elements.widened()), Cow::Borrowed)
    }

    /// Fills `out` with the elements from `start` on.
    pub(crate) fn widen_into(&self, start: usize, out: &mut [f64]) {
        self.elements.widen_into(start, out);
    }

    /// The elements, with no copy if they are f64.
    pub(crate) fn into_shared(self) -> Arc<Vec<f64>> {
        match self.elements {
            Elements::F64(numbers) => numbers,
            other => Arc::new(other.widened()),
        }
    }

    /// The only element. It is an error if there are more or none.
    pub fn item(&self) -> Result<f64> {
        match self.len() {
            1 => Ok(self.to_f64()[0]),
            _ => Err(error!(Shape, "expected one number, but the array has shape {:?}", self.shape())),
        }
    }

    fn write_from(&self, f: &mut fmt::Formatter<'_>, shape: &[usize], start: usize) -> fmt::Result {
        const SHOWN: usize = 8;
        let Some((&size, inner)) = shape.split_first() else {
            return self.elements.get(start).fmt(f);
        };
        let stride: usize = inner.iter().product();
        f.write_str("[")?;
        for i in 0..size.min(SHOWN) {
            f.write_str(if i == 0 { "" } else { ", " })?;
            self.write_from(f, inner, start + i * stride)?;
        }
        f.write_str(if size > SHOWN { ", ...]" } else { "]" })
    }
}

/// Prints nested lists, cut off after eight entries an axis. A precision, as in `{:.2}`, is honoured.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_from(f, &self.shape, 0)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({:?}, {:?}, {self})", self.element_type(), self.shape())
    }
}

impl<T: Element> From<Vec<T>> for Array {
    fn from(elements: Vec<T>) -> Self {
        Self::filled(&[elements.len()], elements)
    }
}

impl<T: Element> From<T> for Array {
    fn from(scalar: T) -> Self {
        Self::filled(&[], vec![scalar])
    }
}

/// The number of elements in `shape`, unless it overflows.
pub(crate) fn count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size))
}

/// The index along each axis of the element at a row-major position.
pub fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (entry, &size) in index.iter_mut().zip(shape).rev() {
        *entry = position % size;
        position /= size;
    }
    index
}
