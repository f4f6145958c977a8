//! Writing files atomically, and keeping named arrays in safetensors files.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::error::{Error, Result, error};
use crate::{Array, Element, ElementType, Params};

/// Sets the user's metadata apart from the format's.
const USER_PREFIX: &str = "user.";
/// The key under which safetensors keeps the metadata, among the arrays.
const RESERVED: &str = "__metadata__";

/// The error for a file that cannot be handled. `action` is a verb, such as "write".
pub fn io_error(action: &str, path: &Path, cause: impl Display) -> Error {
    error!(Io, "cannot {action} `{}`: {cause}", path.display())
}

/// Replaces the file at `path` with what `write` writes, or else leaves it as it was.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
        write(&mut file)?;
        file.into_inner()?.commit()
    };
    attempt().map_err(|cause| io_error("write", path, cause))
}

/// A kind of safetensors file, told from others by the `format` and `version` in its metadata.
pub struct Format {
    /// What the metadata calls it.
    pub name: &'static str,
    /// The version written, and the newest that is read.
    pub version: u32,
    /// What errors call it.
    pub noun: &'static str,
}

impl Format {
    /// Writes the arrays and metadata of `contents`.
    pub fn save(&self, contents: &Params, path: &Path) -> Result<()> {
        if contents.get(RESERVED).is_some() {
            return Err(io_error("write", path, format!("no parameter may be named `{RESERVED}`")));
        }
        let own = [("format", self.name.to_owned()), ("version", self.version.to_string())];
        let mut metadata = HashMap::from(own.map(|(key, text)| (key.to_owned(), text)));
        metadata.extend(
            contents.metadata.iter().map(|(key, text)| (format!("{USER_PREFIX}{key}"), text.clone())),
        );
        let encoded: Vec<_> = contents.iter().map(|(name, array)| (name, array, encode(array))).collect();
        let views = encoded.iter().map(|(name, array, (dtype, bytes))| {
            Ok((name.to_string(), TensorView::new(*dtype, array.shape().to_vec(), bytes)?))
        });
        let bytes = views
            .collect::<Result<Vec<_>, SafeTensorError>>()
            .and_then(|views| safetensors::serialize(views, Some(metadata)))
            .map_err(|cause| io_error("write", path, cause))?;
        write_atomically(path, |file| file.write_all(&bytes))
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(&self, path: &Path) -> Result<Params> {
        let bytes = std::fs::read(path).map_err(|cause| io_error("read", path, cause))?;
        self.parse(&bytes).map_err(|cause| io_error("read", path, cause))
    }

    fn parse(&self, bytes: &[u8]) -> Result<Params, String> {
        let damaged = |cause: SafeTensorError| match cause {
            SafeTensorError::HeaderTooSmall
            | SafeTensorError::InvalidHeaderLength
            | SafeTensorError::MetadataIncompleteBuffer => {
                "it is cut off, or otherwise not of the length that its header gives".to_owned()
            }
            _ => format!("it is not a {}, nor any other safetensors file ({cause})", self.noun),
        };
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let metadata = header.metadata().clone().unwrap_or_default();
        self.check(&metadata)?;
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let arrays = tensors.iter().map(|(name, view)| match decode(&view) {
            Some(array) => Ok((name, array)),
            None => Err(format!("`{name}` holds numbers of type {:?}, which no `Array` does", view.dtype())),
        });
        let mut contents = arrays.collect::<Result<Params, String>>()?;
        for (key, text) in metadata {
            if let Some(key) = key.strip_prefix(USER_PREFIX) {
                contents.set_metadata(key, text);
            }
        }
        Ok(contents)
    }

    fn check(&self, metadata: &HashMap<String, String>) -> Result<(), String> {
        let Self { name, version, noun } = *self;
        let format = metadata.get("format").map_or("not given", String::as_str);
        if format != name {
            return Err(format!(
                "it is a safetensors file, but not a {noun}: its format is {format}, not {name}"
            ));
        }
        match metadata.get("version").and_then(|text| text.parse::<u32>().ok()) {
            Some(found) if found <= version => Ok(()),
            Some(found) => Err(format!(
                "it has version {found}, and this library reads up to {version}; update `ppl-kit`"
            )),
            None => Err("it gives no version of its format".to_owned()),
        }
    }
}

fn encode(array: &Array) -> (Dtype, Vec<u8>) {
    fn bytes<T: Element, const N: usize>(array: &Array, each: fn(T) -> [u8; N]) -> Vec<u8> {
        array.as_slice().unwrap_or_default().iter().copied().flat_map(each).collect()
    }
    match array.element_type() {
        ElementType::F64 => (Dtype::F64, bytes(array, f64::to_le_bytes)),
        ElementType::F32 => (Dtype::F32, bytes(array, f32::to_le_bytes)),
        ElementType::I32 => (Dtype::I32, bytes(array, i32::to_le_bytes)),
        ElementType::I64 => (Dtype::I64, bytes(array, i64::to_le_bytes)),
        ElementType::Usize => (Dtype::U64, bytes(array, |x: usize| (x as u64).to_le_bytes())),
        ElementType::U8 => (Dtype::U8, bytes(array, u8::to_le_bytes)),
        ElementType::Bool => (Dtype::BOOL, bytes(array, |x: bool| [u8::from(x)])),
    }
}

fn decode(view: &TensorView<'_>) -> Option<Array> {
    fn array<T: Element, const N: usize>(view: &TensorView<'_>, each: fn([u8; N]) -> T) -> Option<Array> {
        Array::new(view.shape(), view.data().as_chunks().0.iter().copied().map(each).collect()).ok()
    }
    match view.dtype() {
        Dtype::F64 => array(view, f64::from_le_bytes),
        Dtype::F32 => array(view, f32::from_le_bytes),
        Dtype::I32 => array(view, i32::from_le_bytes),
        Dtype::I64 => array(view, i64::from_le_bytes),
        Dtype::U64 => array(view, |bytes| u64::from_le_bytes(bytes) as usize),
        Dtype::U8 => array(view, u8::from_le_bytes),
        Dtype::BOOL => array(view, |[byte]: [u8; 1]| byte != 0),
        _ => None,
    }
}
