//! A run on disk: its carried numbers, its history, and a description of what they are for.

use std::path::Path;
use std::str::FromStr;

use ppl_core::internal::{Format, State, io_error};
use ppl_core::{Array, Error, ErrorKind, Params, Result};

use super::course::Course;
use super::plan::Mark;
use super::problem::{Problem, Proposal};

const FORMAT: Format = Format { name: "ppl-svi-checkpoint", version: 1, noun: "checkpoint" };

/// What must be the same for a run to go on: each topic has some lines.
fn describe(problem: &Problem<'_>, course: &Course) -> [(&'static str, Vec<String>); 8] {
    let (survey, settings) = (&problem.survey, &course.settings);
    let guide = match &problem.guide {
        Proposal::Automatic(auto) => vec![auto.family.describe()],
        Proposal::Written(_) => [&["hand-written".to_owned()], &survey.guide_sites[..]].concat(),
    };
    let mut optimizer = settings.optimizer.describe();
    if settings.optimizer.needs_horizon() {
        optimizer.push(format!(
            "{} {}",
            if settings.automatic { "max_steps" } else { "steps" },
            settings.limit
        ));
    }
    let parameters =
        survey.table.entries().iter().map(|entry| format!("{} of shape {:?}", entry.name, entry.shape));
    let plates = survey
        .plates
        .iter()
        .map(|plate| format!("{} in batches of {} from {}", plate.name, plate.batch, plate.size));
    [
        ("seed", vec![course.seed.to_string()]),
        ("guide", guide),
        ("model", survey.sites.clone()),
        ("set of parameters", parameters.collect()),
        ("set of supports", survey.supports.clone()),
        ("subsampling", plates.collect()),
        ("objective", settings.objective.describe()),
        ("optimiser", optimizer),
    ]
}

pub(super) fn save(problem: &Problem<'_>, course: &mut Course, path: &Path) -> Result<()> {
    let mut contents = Params::new();
    contents.insert("state", course.state.numbers()?.to_vec());
    contents.insert("losses", course.losses.clone());
    contents.insert("skipped", course.skips.steps.clone());
    contents.set_metadata("streamed", course.streamed.to_string());
    if let Some(mark) = &course.mark {
        contents.insert("mark", mark.parameters.clone());
        contents.set_metadata("mark", mark.step.to_string());
    }
    for (topic, lines) in describe(problem, course) {
        contents.set_metadata(topic, lines.join("\n"));
    }
    FORMAT.save(&contents, path)
}

pub(super) struct Checkpoint<'p> {
    path: &'p Path,
    contents: Params,
}

impl<'p> Checkpoint<'p> {
    pub fn load(path: &'p Path) -> Result<Self> {
        Ok(Self { path, contents: FORMAT.load(path)? })
    }

    pub fn seed(&self) -> Result<u64> {
        self.parsed("seed", |_| true)
    }

    /// Puts a new `course` in the state that was saved.
    pub fn restore(&self, problem: &Problem<'_>, course: &mut Course) -> Result<()> {
        for (topic, lines) in describe(problem, course) {
            self.compare(topic, &lines.join("\n"))?;
        }
        let state_len = course.state.numbers()?.len();
        course.state = State::new(self.numbers("state", Some(state_len))?);
        course.losses = self.numbers("losses", None)?;
        let skipped = self.contents.get("skipped").and_then(Array::as_slice::<usize>);
        course.skips.steps = skipped.ok_or_else(|| self.damaged("skipped"))?.to_vec();
        course.steps = course.losses.len() + course.skips.steps.len();
        if !course.skips.are_sound(course.steps) {
            return Err(self.damaged("skipped"));
        }
        course.streamed = self.parsed("streamed", |_| true)?;
        if self.contents.get("mark").is_some() {
            let step = self.parsed("mark", |&step| step <= course.steps)?;
            course.mark = Some(Mark { step, parameters: self.numbers("mark", Some(course.len))? });
        }
        Ok(())
    }

    fn compare(&self, topic: &str, now: &str) -> Result<()> {
        let then = self.contents.metadata(topic).ok_or_else(|| self.damaged(topic))?;
        if then == now {
            return Ok(());
        }
        let same = then.lines().zip(now.lines()).take_while(|(then, now)| then == now).count();
        let [then, now] = [then, now]
            .map(|all| all.lines().nth(same).map_or("nothing".to_owned(), |line| format!("`{line}`")));
        let path = self.path.display();
        let message =
            format!("the checkpoint `{path}` is for another {topic}: it has {then} where this run has {now}");
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    fn parsed<T: FromStr>(&self, key: &str, is_valid: impl Fn(&T) -> bool) -> Result<T> {
        self.contents
            .metadata(key)
            .and_then(|text| text.parse().ok())
            .filter(is_valid)
            .ok_or_else(|| self.damaged(key))
    }

    fn numbers(&self, name: &str, len: Option<usize>) -> Result<Vec<f64>> {
        let numbers = self.contents.get(name).and_then(Array::as_slice::<f64>);
        let sound = |numbers: &&[f64]| {
            len.is_none_or(|len| len == numbers.len()) && numbers.iter().all(|x| !x.is_nan())
        };
        numbers.filter(sound).map(<[f64]>::to_vec).ok_or_else(|| self.damaged(name))
    }

    fn damaged(&self, part: &str) -> Error {
        io_error("read", self.path, format!("its `{part}` is missing or damaged"))
    }
}
