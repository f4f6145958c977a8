//! Draws as the groups, variables and dimensions that ArviZ expects.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use ppl_core::{Error, ErrorKind, Result};
use serde_json::{Value as Json, json};

use super::stan_names::{by_index, code, is_dense};
use super::zarr_store::{Kind, Store};
use crate::Transition;
use crate::draws::{Column, Draws};

const FORMAT_VERSION: u32 = 1;
const RESERVED: [&str; 4] = ["chain", "draw", "sample", "pred_id"];

pub(crate) struct Group<'d> {
    pub name: &'static str,
    pub draws: &'d Draws,
    /// Whether it is a single draw, which is written with no chain or draw.
    pub is_data: bool,
}

/// The labels along a dimension, or else its indices.
#[derive(Clone, PartialEq)]
enum Coordinates {
    Labels(Vec<String>),
    Indices(Vec<usize>),
}

impl Coordinates {
    fn len(&self) -> usize {
        match self {
            Self::Labels(labels) => labels.len(),
            Self::Indices(indices) => indices.len(),
        }
    }
}

/// A site or a family as one array.
struct Variable<'c> {
    name: String,
    /// The name that each dimension would like.
    axes: Vec<(Option<String>, Coordinates)>,
    /// In row-major order.
    elements: Vec<Option<&'c Column>>,
}

impl<'c> Variable<'c> {
    fn of(draws: &Draws, family: &'c [Column]) -> Result<Self> {
        let (labels, name, rank) = (draws.labels(), node_name(family[0].site.stem()), family[0].index.len());
        by_index(family)?;
        // A column for each index that occurs along each axis.
        let along = |axis| {
            family.iter().map(|own| Some((*own.index.get(axis)?, own))).collect::<Option<BTreeMap<_, _>>>()
        };
        let axes: Option<Vec<_>> = (0..rank).map(along).collect();
        let size = |axes: &Vec<BTreeMap<_, _>>| {
            axes.iter().try_fold(1_usize, |count, axis| count.checked_mul(axis.len()))
        };
        let is_grid =
            |axes: &_| size(axes).is_some_and(|size| size >= family.len() && is_dense(size, family.len()));
        let Some(axes) =
            axes.filter(|axes| family.iter().all(|own| own.index.len() == rank) && is_grid(axes))
        else {
            let names = family.iter().map(|column| labels.name(column).to_string()).collect();
            return Ok(Self {
                name,
                axes: vec![(None, Coordinates::Labels(names))],
                elements: family.iter().map(Some).collect(),
            });
        };
        let indices: Vec<Vec<usize>> = axes.iter().map(|axis| axis.keys().copied().collect()).collect();
        let mut elements = vec![None; size(&axes).unwrap_or_default()];
        for column in family {
            let places = indices
                .iter()
                .zip(&column.index)
                .map(|(axis, own)| (axis.len(), axis.partition_point(|other| other < own)));
            elements[places.fold(0, |position, (size, place)| position * size + place)] = Some(column);
        }
        let axis = |(position, indices): (usize, Vec<usize>)| {
            let words: Option<_> = axes[position]
                .values()
                .map(|column| labels.label(column, position).map(str::to_owned))
                .collect();
            (
                labels.axis(&family[0], position).map(node_name),
                words.map_or(Coordinates::Indices(indices), Coordinates::Labels),
            )
        };
        Ok(Self { name, axes: indices.into_iter().enumerate().map(axis).collect(), elements })
    }
}

/// A name that can be a folder's, and that ArviZ does not keep for itself. Different names stay different.
fn node_name(name: &str) -> String {
    let is_odd = |at: usize, c: char| {
        c.is_control()
            || "~/\\:*?\"<>|".contains(c)
            || (at == 0 && (c == '.' || RESERVED.contains(&name) || name == "zarr.json"))
    };
    let escaped: String =
        name.char_indices().map(|(at, c)| if is_odd(at, c) { code(c) } else { c.to_string() }).collect();
    if escaped.is_empty() { "~".to_owned() } else { escaped }
}

fn attributes(draws: &Draws) -> Json {
    let origin = draws.origin();
    let mut attributes = json!({
        "inference_library": "ppl-kit",
        "inference_library_version": origin.library_version,
        "format_version": FORMAT_VERSION,
        "method": origin.method,
        "device": draws.device().to_string(),
        "settings": json!(origin.settings).to_string(),
        "interrupted": u8::from(origin.interrupted),
    });
    // As text, since R would round it.
    origin.seed.into_iter().for_each(|seed| attributes["seed"] = seed.to_string().into());
    draws.log_evidence().into_iter().for_each(|evidence| attributes["log_evidence"] = evidence.into());
    attributes
}

/// The first group is the fit itself.
pub(crate) fn write_zarr(path: &Path, groups: &[Group<'_>]) -> Result<()> {
    let mut columns = Vec::new();
    for Group { name, draws, .. } in groups {
        let refusal = match (draws.is_empty(), draws.log_weights()) {
            (true, _) => "there are no draws",
            (_, Some(_)) => "the draws have weights, which ArviZ would ignore; `resample` them first",
            _ => "",
        };
        if !refusal.is_empty() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("cannot write the group `{name}`: {refusal}"),
            ));
        }
        columns.push(draws.columns());
    }
    let mut variables = Vec::new();
    for (group, columns) in groups.iter().zip(&columns) {
        let families = columns.chunk_by(|a, b| a.site.stem() == b.site.stem());
        variables.push(families.map(|family| Variable::of(group.draws, family)).collect::<Result<Vec<_>>>()?);
    }
    Store::write(path, |store| {
        store.group("", attributes(groups[0].draws))?;
        groups
            .iter()
            .zip(&variables)
            .try_for_each(|(group, variables)| write_group(store, group, variables))?;
        if groups[0].draws.is_sampled() { write_statistics(store, groups[0].draws) } else { Ok(()) }
    })
}

fn write_coordinates(
    store: &mut Store,
    group: &str,
    axis: &str,
    coordinates: &Coordinates,
) -> io::Result<()> {
    let key = format!("{group}/{axis}");
    match coordinates {
        Coordinates::Labels(labels) => store.labels(&key, axis, labels),
        Coordinates::Indices(own) => {
            store.numbers(&key, &[(axis, own.len())], Kind::Whole, own.iter().map(|&index| index as f64))
        }
    }
}

/// Begins a group of draws, and gives its first two axes.
fn open_group(store: &mut Store, group: &str, draws: &Draws) -> io::Result<Vec<(&'static str, usize)>> {
    let longest = draws.chain_lengths().into_iter().max().unwrap_or(0);
    store.group(&format!("{group}/"), attributes(draws))?;
    write_coordinates(store, group, "chain", &Coordinates::Indices(draws.chain_indices()))?;
    write_coordinates(store, group, "draw", &Coordinates::Indices((0..longest).collect()))?;
    Ok(vec![("chain", draws.chain_count()), ("draw", longest)])
}

fn write_group(
    store: &mut Store,
    &Group { name: group, draws, is_data }: &Group<'_>,
    variables: &[Variable<'_>],
) -> io::Result<()> {
    let leading = match is_data {
        true => store.group(&format!("{group}/"), attributes(draws)).map(|()| Vec::new())?,
        false => open_group(store, group, draws)?,
    };
    let taken: BTreeSet<&str> = variables.iter().map(|variable| variable.name.as_str()).collect();
    let mut dimensions: BTreeMap<String, &Coordinates> = BTreeMap::new();
    for Variable { name, axes, elements } in variables {
        let mut names = Vec::new();
        for (position, (wanted, coordinates)) in axes.iter().enumerate() {
            let mut axis = wanted.clone().unwrap_or_else(|| format!("{name}_dim_{position}"));
            while taken.contains(axis.as_str())
                || names.contains(&axis)
                || dimensions.get(&axis).is_some_and(|own| *own != coordinates)
            {
                axis += "_dim";
            }
            if dimensions.insert(axis.clone(), coordinates).is_none() {
                write_coordinates(store, group, &axis, coordinates)?;
            }
            names.push(axis);
        }
        let own = names.iter().zip(axes).map(|(name, axis)| (name.as_str(), axis.1.len()));
        let (axes, key, routes) = (
            leading.iter().copied().chain(own).collect::<Vec<_>>(),
            format!("{group}/{name}"),
            draws.routes(elements),
        );
        let fill = |chain: usize, draw: usize, cells: &mut [f64]| {
            if let Some((stretch, row)) = draws.chains()[chain].row(draw) {
                routes[chain][stretch].iter().for_each(|&(element, position)| cells[element] = row[position]);
            }
        };
        if is_data {
            let mut cells = vec![f64::NAN; elements.len()];
            fill(0, 0, &mut cells);
            store.numbers(&key, &axes, Kind::Real, cells)?;
        } else {
            store.draws(&key, &axes, Kind::Real, fill)?;
        }
    }
    Ok(())
}

fn write_statistics(store: &mut Store, draws: &Draws) -> io::Result<()> {
    let axes = open_group(store, "sample_stats", draws)?;
    for (place, name) in Transition::NAMES.into_iter().enumerate() {
        let kind = match name {
            "tree_depth" | "n_steps" => Kind::Whole,
            "diverging" | "reached_max_treedepth" => Kind::Truth,
            _ => Kind::Real,
        };
        store.draws(&format!("sample_stats/{name}"), &axes, kind, |chain, draw, cells| {
            cells[0] =
                draws.chains()[chain].transitions.get(draw).map_or(f64::NAN, |own| own.numbers()[place]);
        })?;
    }
    Ok(())
}
