use std::fs;

use ppl::ErrorKind;
use ppl::prelude::*;

use super::{SCHOOLS, assert_identical, bits, files_in, fixture, schools};
use crate::common::assert_error;

/// A fit with all that a file has to hold: labels, odd names, a family with a gap, a site that comes and goes, numbers that are
/// not finite, and a warning.
pub fn rich() -> ppl::Result<Draws> {
    let model = Model::new(|| {
        schools().call();
        let matrix = sample!("=a.b/c", Normal::new(0.0, 1.0).expand([2, 3]));
        (1..3).for_each(|t| {
            _ = deterministic!(("step", t), matrix.at(t - 1).slice(0..2) / Value::from([1.0, 0.0]))
        });
        if matrix.at(0).at(0).gt(0.0).is_true() {
            deterministic!("sometimes", 1.0);
        }
    });
    let fit = Nuts::new().chains(2).draws(6).until_ess(100.0, 6).seed(u64::MAX).run(&model)?;
    fit.with_labels("school", SCHOOLS)?
        .with_axes("=a.b/c", ["row", "kind"])?
        .with_labels("kind", ["x", "", "z z"])
}

/// Stan CSV has no place for the largest energy error, or for where trajectories diverged.
#[track_caller]
fn assert_whole(found: &Draws, expected: &Draws) {
    assert_eq!(
        (bits(found), found.log_weights(), found.log_evidence()),
        (bits(expected), expected.log_weights(), expected.log_evidence())
    );
    let printed = |fit: &Draws| {
        format!("{:#}", fit.summary()).lines().filter(|line| !line.contains("diverged")).collect::<String>()
    };
    assert_eq!((printed(found), found.divergences()), (printed(expected), expected.divergences()));
    let facts = |fit: &Draws| {
        (
            fit.method().to_owned(),
            fit.seed(),
            fit.settings().clone(),
            fit.gradients(),
            fit.chain_indices(),
            fit.bfmi(),
        )
    };
    assert_eq!(facts(found), facts(expected));
}

#[test]
fn draws_come_back_whole_from_json_and_stan_csv() -> ppl::Result<()> {
    let tree = Model::new(|| {
        (0..sample!("n", Poisson::new(1.0)).index())
            .for_each(|i| _ = sample!(("x", i), Normal::new(0.0, 1.0)))
    });
    let fits = [
        rich()?,
        Importance::new().chains(2).draws(30).seed(1).run(&schools())?,
        TraceMh::new().chains(2).draws(30).seed(1).run(&tree)?,
        Smc::new().particles(50).seed(1).run(&schools())?,
        Predictive::prior(5).seed(1).run(&schools())?,
        Nuts::new().chains(2).stop_after(5).run(&schools())?,
    ];
    for fit in fits {
        let dir = tempfile::tempdir().unwrap();
        fit.write_json(dir.path().join("fit.json"))?;
        fit.write_stan_csv(dir.path().join("stan"))?;
        let json = Draws::read_json(dir.path().join("fit.json"))?;
        assert_identical(&json, &fit);
        assert_whole(&json, &fit);
        assert_whole(&Draws::read_stan_csv(files_in(&dir.path().join("stan")).iter().rev())?, &fit);
    }
    Ok(())
}

#[test]
fn files_of_version_1_open() -> ppl::Result<()> {
    let fit = Draws::read_json(fixture("draws-v1.json"))?;
    assert_whole(&Draws::read_stan_csv(files_in(&fixture("stan-v1")))?, &fit);
    assert_eq!(
        (fit.seed(), fit.chain_lengths(), fit.settings()["target_accept"].as_str()),
        (Some(u64::MAX), vec![6, 6], "0.8")
    );
    assert_eq!(fit.axis_labels("school").unwrap(), SCHOOLS);
    assert_eq!(
        (fit.site("=a.b/c")?.shape(), fit.site("step")?.names()[0].to_string()),
        (&[2, 3][..], "step[1,0]".to_owned())
    );
    assert!(fit.summary().warnings()[0].to_string().contains("most draws"));

    let stored: serde_json::Value =
        serde_json::from_slice(&fs::read(fixture("draws-v1.json")).unwrap()).unwrap();
    assert_eq!(
        stored["chains"][1]["stretches"][0]["draws"][0][1],
        fit.site("tau")?.chain_values(1)?.to_f64()[0]
    );
    Ok(())
}

#[test]
fn newer_and_cut_off_files_are_errors() {
    let dir = tempfile::tempdir().unwrap();
    let altered = |name: &str, alter: &dyn Fn(&str) -> String| {
        let path = dir.path().join("altered");
        fs::write(&path, alter(&fs::read_to_string(fixture(name)).unwrap())).unwrap();
        if name.ends_with("json") { Draws::read_json(path) } else { Draws::read_stan_csv([path]) }
    };
    let (json, csv) = ("draws-v1.json", "stan-v1/chain-1.csv");
    assert_error(
        altered(json, &|text| text.replacen("\"version\":1", "\"version\":2,\"new\":[]", 1)),
        ErrorKind::Data,
        &["version 2", "update"],
    );
    assert_error(
        altered(csv, &|text| text.replace("format_version = 1", "format_version = 2")),
        ErrorKind::Data,
        &["version 2", "update"],
    );
    assert_error(altered(json, &|text| text[..text.len() - 1].to_owned()), ErrorKind::Data, &["cut off"]);
    assert_error(Draws::read_json(fixture("trace-v1.json")), ErrorKind::Data, &["not draws"]);
    assert_error(altered(csv, &|text| text[..text.len() - 2].to_owned()), ErrorKind::Data, &["cut off"]);
    assert_error(
        altered(csv, &|text| text[..text.trim_end().rfind('\n').unwrap() + 1].to_owned()),
        ErrorKind::Data,
        &["cut off", "5 of the 6"],
    );
}

const CMDSTAN: &str = "# method = sample (Default)\n#     num_samples = 3\n#     num_warmup = 3\n#     save_warmup = true\n#     thin = 2\n\
    #     max_depth = 4\n# id = 2\n#   seed = 9\nlp__,treedepth__,divergent__,a.1.1,a.2.1,a.1.2,a.2.2,sigma.y\n\
    0,1,1,0,0,0,0,0\n0,1,1,0,0,0,0,0\n# Adaptation terminated\n# 0.5, 0.25\n-1.5,4,0,11,21,12,22,inf\n-2.5,2,1,11,21,12,22,1e-3\n#  Elapsed Time: 0.1\n";

#[test]
fn cmdstan_output_is_read_however_it_was_saved() -> ppl::Result<()> {
    let dir = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        fs::write(dir.path().join("out.csv"), text).unwrap();
        Draws::read_stan_csv([dir.path().join("out.csv")])
    };
    let variants = [
        CMDSTAN.to_owned(),
        CMDSTAN.replace("# Adaptation terminated\n", ""),
        format!("\u{feff}My chain\n\n{}", CMDSTAN.replace('\n', "\r\n\r\n").replace(',', " , ")),
        CMDSTAN.replace(',', ";").replace(".5;", ",5;"),
        CMDSTAN.replace("a.1.1,a.2.1,a.1.2,a.2.2", r#""a[1,1]","a[2,1]","a[1,2]","a[2,2]""#),
        CMDSTAN.replace("a.1.1,a.2.1,a.1.2,a.2.2", "a.0.0,a.1.0,a.0.1,a.1.1"),
    ];
    for text in variants {
        let fit = read(&text)?;
        assert_eq!(
            (fit.site("a")?.mean(), fit.site("sigma.y")?.values()?.to_f64().to_vec()),
            (vec![11.0, 12.0, 21.0, 22.0], vec![f64::INFINITY, 1e-3])
        );
        let first = fit.transitions()[0][0];
        assert_eq!(
            (fit.seed(), fit.chain_indices(), fit.divergences(), first.lp, first.reached_max_treedepth),
            (Some(9), vec![1], 1, -1.5, true)
        );
    }
    assert_eq!(read(".chain,.iteration,x\n1,1,0.5\n1,2,1.5\n2,1,7\n")?.chain_lengths(), [2, 1]);
    assert_eq!(read("chain,draw,x\n0,0,0.5\n0,1,1.5\n1,0,7\n")?.chain_lengths(), [2, 1]);
    assert_eq!(read("# method = optimize\nlp__,x\n-9,9\n-1,2\n")?.site("x")?.mean(), [2.0]);
    assert_error(read("# stan_version_major = 2\nlp__,x\n0,1.5"), ErrorKind::Data, &["cut off"]);
    assert_eq!(read("# method = variational\nlp__,x\n0,9\n0,1\n0,2\n")?.site("x")?.mean(), [1.5]);
    assert_error(
        read(&CMDSTAN.replace("1e-3", "1e-3x")),
        ErrorKind::Data,
        &["line 15", "column 8", "sigma.y"],
    );
    assert_error(read(&CMDSTAN.replace(",1e-3", "")), ErrorKind::Data, &["line 15", "7 cells"]);
    assert_error(
        read(&CMDSTAN[..CMDSTAN.find("-2.5").unwrap()]),
        ErrorKind::Data,
        &["cut off", "1 of the 2"],
    );
    assert_error(read("x,x\n1,2\n"), ErrorKind::Data, &["columns 1 and 2"]);
    assert_error(read("1,2\n"), ErrorKind::Data, &["no row names"]);
    read(CMDSTAN)?;
    assert_error(
        Draws::read_stan_csv([dir.path().join("out.csv"), dir.path().join("out.csv")]),
        ErrorKind::InvalidArgument,
        &["out.csv", "same chain"],
    );
    Ok(())
}

#[test]
fn chains_that_are_constant_or_stuck_are_flagged() -> ppl::Result<()> {
    let dir = tempfile::tempdir().unwrap();
    for chain in 0..4 {
        let row = |draw: i32| {
            format!(
                "2.5,{chain},{}\n",
                if chain == 3 { 0.0 } else { f64::from(draw * draw + chain + 1).sin() }
            )
        };
        fs::write(
            dir.path().join(format!("{chain}.csv")),
            "a,b,c\n".to_owned() + &(0..100).map(row).collect::<String>(),
        )
        .unwrap();
    }
    let summary = Draws::read_stan_csv(files_in(dir.path()))?.summary();
    let [a, b, c] = summary.rows() else { panic!("{summary}") };
    assert_eq!((a.r_hat, a.ess_bulk, a.undefined), (None, None, Some(ppl::Undefined::Constant)));
    crate::common::assert_close(c.r_hat.unwrap(), 1.515_150_96);
    assert!(
        b.r_hat > Some(1e6) && summary.to_string().contains("R-hat is over 1.01 for `b`, `c`"),
        "{summary}"
    );

    files_in(dir.path())
        .iter()
        .for_each(|file| fs::write(file, "a\n".to_owned() + &"2.5\n".repeat(100)).unwrap());
    assert_eq!(Draws::read_stan_csv(files_in(dir.path()))?.chain_lengths(), [100; 4]);
    Ok(())
}

#[test]
fn chains_from_separate_machines_merge_through_files() -> ppl::Result<()> {
    let (dir, sampler) = (tempfile::tempdir().unwrap(), Nuts::new().chains(3).draws(20).seed(1));
    [2, 0, 1]
        .into_iter()
        .try_for_each(|chain| sampler.clone().chain(chain).run(&schools())?.write_stan_csv(&dir))?;
    let (merged, whole) = (Draws::read_stan_csv(files_in(dir.path()))?, sampler.run(&schools())?);
    assert_whole(&merged, &whole);
    assert_eq!(merged.log_likelihood(&schools())?.values(), whole.log_likelihood(&schools())?.values());
    Ok(())
}

#[test]
fn no_cell_of_a_csv_file_is_a_formula() -> ppl::Result<()> {
    let (dir, fit) = (tempfile::tempdir().unwrap(), rich()?);
    fit.write_stan_csv(&dir)?;
    fit.summary().write_csv(dir.path().join("summary.csv"))?;
    for file in files_in(dir.path()) {
        let rows = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_path(file)
            .unwrap()
            .into_records();
        for cell in rows.flat_map(|row| row.unwrap().iter().map(str::to_owned).collect::<Vec<_>>()) {
            assert!(
                cell.parse::<f64>().is_ok() || !cell.trim_start().starts_with(['=', '+', '-', '@']),
                "{cell}"
            );
        }
    }
    let table = Table::read_csv(dir.path().join("summary.csv"))?;
    assert_eq!(table.text("name")?[9..11], ["theta[&amp;]", "'=a.b/c[0,x]"]);
    assert_eq!(table.numbers_with_gaps("mean")?[0], Some(fit.site("mu")?.mean()[0]));
    Ok(())
}

#[test]
fn zarr_replaces_only_a_store() -> ppl::Result<()> {
    let (dir, fit) = (tempfile::tempdir().unwrap(), rich()?);
    InferenceData::new(&fit).with_predictions(&fit).write_zarr(dir.path().join("fit.zarr"))?;
    fit.write_zarr(dir.path().join("fit.zarr"))?;
    assert!(!dir.path().join("fit.zarr/predictions").exists() && files_in(dir.path()).len() == 1);
    let stored = fs::read(dir.path().join("fit.zarr/posterior/tau/0.0")).unwrap();
    assert_eq!(
        stored,
        fit.site("tau")?.values()?.to_f64().iter().flat_map(|own| own.to_le_bytes()).collect::<Vec<_>>()
    );
    assert_error(fit.write_zarr(&dir), ErrorKind::Io, &["other than a Zarr store"]);
    assert_error(
        fit.with_log_weights(&[0.0; 12])?.write_zarr(dir.path().join("new")),
        ErrorKind::Unsupported,
        &["resample"],
    );
    Ok(())
}

#[test]
#[ignore = "needs the reference data in PPL_DATA"]
fn real_cmdstan_files_are_read() -> ppl::Result<()> {
    for file in files_in(&super::data_dir().join("diagnostics/stancsv")) {
        let mut reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_path(&file).unwrap();
        let (names, last) = (reader.headers().unwrap().clone(), reader.records().last().unwrap().unwrap());
        for (fit, first) in
            [(Draws::read_stan_csv([&file])?, 1), (Draws::read_stan_csv_verbatim([&file])?, 0)]
        {
            for (heading, cell) in names.iter().zip(&last).filter(|own| !own.0.ends_with("__")) {
                let index: Vec<String> = heading
                    .split('.')
                    .skip(1)
                    .map(|own| (own.parse::<usize>().unwrap() - first).to_string())
                    .collect();
                let name =
                    format!("{}[{}]", heading.split('.').next().unwrap(), index.join(",")).replace("[]", "");
                assert_eq!(fit.site(name)?.values()?.to_f64().last(), Some(&cell.parse().unwrap()));
            }
        }
    }
    Ok(())
}
