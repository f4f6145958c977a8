//! The handlers that choose the rows of minibatch plates. They see plates and no sites.

use std::sync::Arc;

use super::{Active, Flow};
use crate::error::{Result, error};
use crate::{Array, Model, Site, Value, run};

/// Given a plate's name, its size and its `batch`, gives the indices of its rows, or `None` for all.
pub type RowChooser = Arc<dyn Fn(&str, usize, usize) -> Option<Value> + Send + Sync>;

/// `model`, with the rows of its minibatch plates given by `chooser`.
///
/// In one run a chooser is asked once for each name and size, even if it serves several models, such as a
/// guide and its model. It is not asked where the batch covers the plate, or `subsample` has fixed the rows.
pub fn with_rows<'a, T>(model: &Model<'a, T>, chooser: RowChooser) -> Model<'a, T> {
    model.wrapped(Arc::new(Subsample::Chosen(chooser)))
}

/// An answer that a chooser gave in this run.
pub(crate) struct Choice {
    chooser: RowChooser,
    plate: (String, usize),
    rows: Option<Value>,
}

#[derive(Clone)]
pub(crate) enum Subsample {
    Chosen(RowChooser),
    Fixed { plate: String, rows: Result<Array>, met: bool },
}

fn ask(chooser: &RowChooser, name: &str, size: usize, batch: usize) -> Option<Value> {
    let plate = (name.to_owned(), size);
    let same = |choice: &&Choice| Arc::ptr_eq(&choice.chooser, chooser) && choice.plate == plate;
    run::with(|run| run.choices.iter().find(same).map(|choice| choice.rows)).flatten().unwrap_or_else(|| {
        let rows = if batch < size { chooser(name, size, batch) } else { None };
        run::with(|run| run.choices.push(Choice { chooser: Arc::clone(chooser), plate, rows }));
        rows
    })
}

impl Active for Subsample {
    fn fresh(&self) -> Box<dyn Active> {
        Box::new(self.clone())
    }

    fn sees(&self, _: &Site) -> bool {
        false
    }

    fn on_before(&mut self, _: &mut Site) -> Result<Flow> {
        Ok(Flow::Continue)
    }

    fn on_after(&mut self, _: &mut Site) -> Result<()> {
        Ok(())
    }

    fn on_plate(&mut self, name: &str, size: usize, batch: usize, chosen: &mut Option<Value>) -> Result<()> {
        match self {
            Self::Chosen(chooser) => *chosen = chosen.or_else(|| ask(chooser, name, size, batch)),
            Self::Fixed { plate, rows, met } if plate == name => {
                *met = true;
                chosen.get_or_insert(rows.clone()?.into());
            }
            Self::Fixed { .. } => {}
        }
        Ok(())
    }

    fn on_finish(&mut self) -> Result<()> {
        match self {
            Self::Fixed { plate, met: false, .. } => Err(error!(
                InvalidArgument,
                "`subsample` names `{plate}`, but the model has no such plate with a batch; \
                 it needs `plate!(\"{plate}\", size, batch = k, |rows| {{ .. }})`"
            )),
            _ => Ok(()),
        }
    }
}

/// The rows that the innermost handler with a choice gives a plate.
pub(crate) fn choose_rows(name: &str, size: usize, batch: usize) -> Result<Option<Value>> {
    let mut handlers = run::with(|run| std::mem::take(&mut run.handlers)).unwrap_or_default();
    let mut chosen = None;
    let outcome =
        handlers.iter_mut().rev().try_for_each(|next| next.on_plate(name, size, batch, &mut chosen));
    run::with(|run| run.handlers = handlers);
    outcome.map(|()| chosen)
}
