//! The IDX format: two zero bytes, a type, a rank, the sizes, and then big-endian numbers.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use ppl_core::{Array, Element, Error, Result};

use crate::errors::{error, in_file};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// As many as one array of a model can hold.
const MAX_NUMBERS: usize = 1 << 30;

/// Reads an IDX file, gzipped or not, of up to 2³⁰ numbers.
///
/// The array keeps the file's element type, except that signed bytes and 16-bit integers become `i32`.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("labels-idx1-ubyte");
/// std::fs::write(&path, [0, 0, 8, 1, 0, 0, 0, 3, 7, 2, 1]).unwrap();
/// let labels = ppl_models::datasets::read_idx(&path)?;
/// assert_eq!(labels.as_slice::<u8>().unwrap(), [7, 2, 1]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
pub fn read_idx(path: impl AsRef<Path>) -> Result<Array> {
    let path = path.as_ref();
    let read = || {
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        match file.fill_buf().map_err(unreadable)?.starts_with(&GZIP_MAGIC) {
            true => parse(&mut MultiGzDecoder::new(file)),
            false => parse(&mut file),
        }
    };
    read().map_err(|error| in_file(path, &error))
}

fn parse(source: &mut dyn Read) -> Result<Array> {
    let magic = take(source, 4, "header")?;
    let read_numbers: fn(&mut dyn Read, usize) -> Result<Array> = match magic[..] {
        [0, 0, 0x08, _] => |source, count| take(source, count, "numbers").map(Array::from),
        [0, 0, 0x09, _] => |source, count| numbers(source, count, |x| i32::from(i8::from_be_bytes(x))),
        [0, 0, 0x0b, _] => |source, count| numbers(source, count, |x| i32::from(i16::from_be_bytes(x))),
        [0, 0, 0x0c, _] => |source, count| numbers(source, count, i32::from_be_bytes),
        [0, 0, 0x0d, _] => |source, count| numbers(source, count, f32::from_be_bytes),
        [0, 0, 0x0e, _] => |source, count| numbers(source, count, f64::from_be_bytes),
        _ => return Err(error!(Data, "it is not an IDX file: it starts with the bytes {magic:02x?}")),
    };
    let sizes = take(source, 4 * usize::from(magic[3]), "sizes")?;
    let shape: Vec<usize> =
        sizes.as_chunks().0.iter().map(|&size| u32::from_be_bytes(size) as usize).collect();
    let count = shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size));
    let Some(count) = count.filter(|&count| count <= MAX_NUMBERS) else {
        return Err(error!(TooLarge, "its header gives the shape {shape:?}, past the limit of 2^30 numbers"));
    };
    let array = read_numbers(source, count)?.reshape(&shape)?;
    // Reading to the end also makes gzip test its checksum.
    match source.read(&mut [0]).map_err(unreadable)? {
        0 => Ok(array),
        _ => Err(error!(Data, "it goes on past the shape {shape:?} that its header gives")),
    }
}

fn numbers<T: Element, const N: usize>(
    source: &mut dyn Read,
    count: usize,
    decode: impl Fn([u8; N]) -> T,
) -> Result<Array> {
    let bytes = take(source, count.saturating_mul(N), "numbers")?;
    Ok(bytes.as_chunks().0.iter().copied().map(decode).collect::<Vec<T>>().into())
}

/// The next `len` bytes. Memory grows with what is there, not with what the header claims.
fn take(source: &mut dyn Read, len: usize, part: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match source.take(len as u64).read_to_end(&mut bytes).map_err(unreadable)? {
        found if found == len => Ok(bytes),
        found => {
            Err(error!(Data, "it is cut off: its {part} should take {len} bytes, but only {found} are there"))
        }
    }
}

fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => error!(Data, "it is cut off: the gzip stream ends early"),
        // The decoder reports a damaged stream or a wrong checksum so.
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData if cause.raw_os_error().is_none() => {
            error!(Data, "{cause}")
        }
        _ => error!(Io, "{cause}"),
    }
}
