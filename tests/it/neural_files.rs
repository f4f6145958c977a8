//! IDX files, and the files of trained networks.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use ppl::ErrorKind::{Data, Io, Shape, TooLarge};
use ppl::models::datasets::{Mnist, read_idx};
use ppl::models::generative::{Likelihood, TrainedVae, Vae};
use ppl::models::neural::{BayesByBackprop, Classifier, Conv, Network, NutsNetwork, Regressor};
use ppl::prelude::*;
use tempfile::{TempDir, tempdir};

use crate::common::assert_error;

fn idx(kind: u8, shape: &[u32], numbers: &[u8]) -> Vec<u8> {
    let sizes = shape.iter().flat_map(|size| size.to_be_bytes());
    [0, 0, kind, shape.len() as u8].into_iter().chain(sizes).chain(numbers.iter().copied()).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn write(folder: &TempDir, name: &str, bytes: &[u8]) -> PathBuf {
    fs::write(folder.path().join(name), bytes).unwrap();
    folder.path().join(name)
}

#[test]
fn idx_files_of_every_type_are_read() {
    let folder = tempdir().unwrap();
    for (kind, bytes, expected) in [
        (0x08, vec![254], Array::from(254_u8)),
        (0x09, vec![254], (-2).into()),
        (0x0b, vec![255, 1], (-255).into()),
        (0x0c, vec![0, 1, 0, 2], 65_538.into()),
        (0x0d, vec![0x3f, 0xc0, 0, 0], 1.5_f32.into()),
        (0x0e, vec![0xc0, 4, 0, 0, 0, 0, 0, 0], (-2.5).into()),
    ] {
        let plain = idx(kind, &[1, 1], &bytes);
        for contents in [gzip(&plain), plain] {
            assert_eq!(
                read_idx(write(&folder, "any", &contents)).unwrap(),
                expected.reshape([1, 1]).unwrap()
            );
        }
    }
}

#[test]
fn broken_idx_files_name_the_file_and_the_cause() {
    let (folder, whole) = (tempdir().unwrap(), idx(8, &[2, 3], &[1, 2, 3, 4, 5, 6]));
    let read = |bytes: &[u8]| read_idx(write(&folder, "broken.idx", bytes));
    for contents in [gzip(&whole), whole.clone()] {
        for len in 0..contents.len() {
            assert_error(read(&contents[..len]), Data, &["broken.idx", "cut off"]);
        }
    }
    let mut flipped = gzip(&whole);
    *flipped.iter_mut().nth_back(5).unwrap() ^= 1;
    assert_error(read(&flipped), Data, &["broken.idx", "checksum"]);
    assert_error(read(b"label,pixel1"), Data, &["broken.idx", "not an IDX file"]);
    assert_error(read(&gzip(b"label,pixel1")), Data, &["not an IDX file"]);
    assert_error(read(&[&whole[..], &[7]].concat()), Data, &["goes on past", "[2, 3]"]);
    assert_error(read(&idx(8, &[u32::MAX; 5], &[])), TooLarge, &["broken.idx", "4294967295"]);
    assert_error(read_idx(folder.path().join("absent")), Io, &["absent"]);

    let claim = || drop(assert_error(read(&idx(0x0e, &[1 << 30], &[0; 8])), Data, &["cut off", "only 8"]));
    assert!(allocation_counter::measure(claim).bytes_max < 1 << 20);
}

#[test]
fn a_folder_may_spell_its_files_in_any_way() {
    let (folder, images) = (tempdir().unwrap(), idx(8, &[2, 1, 2], &[1, 2, 3, 4]));
    write(&folder, "train-images-idx3-ubyte", &images);
    write(&folder, "train-labels-idx1-ubyte.gz", &gzip(&idx(8, &[2], &[5, 6])));
    write(&folder, "t10k-images.idx3-ubyte.gz", &gzip(&images));
    let read = || Mnist::read(folder.path());
    assert_error(read(), Io, &[folder.path().to_str().unwrap(), "t10k-labels-idx1-ubyte"]);

    write(&folder, "t10k-labels.idx1-ubyte", &idx(8, &[3], &[7, 8, 9]));
    assert_error(read(), Shape, &["t10k-images.idx3-ubyte.gz", "2 images", "3 labels"]);
    write(&folder, "t10k-labels.idx1-ubyte", &images);
    assert_error(read(), Shape, &["t10k-labels.idx1-ubyte", "[2, 1, 2]", "rank 1"]);

    write(&folder, "t10k-labels.idx1-ubyte", &idx(8, &[2], &[7, 8]));
    let Mnist { train, test, .. } = read().unwrap();
    assert_eq!(train.images, Array::new([2, 1, 2], vec![1_u8, 2, 3, 4]).unwrap());
    assert_eq!((train.labels, test.labels), (vec![5_u8, 6].into(), vec![7_u8, 8].into()));
}

#[test]
#[ignore = "needs Debian's dataset-fashion-mnist"]
fn fashion_mnist_is_read() {
    let Mnist { train, test, .. } = Mnist::read("/usr/share/datasets/fashion-mnist").unwrap();
    assert_eq!((train.images.shape(), test.images.shape()), (&[60_000, 28, 28][..], &[10_000, 28, 28][..]));
    assert_eq!(test.labels.to_f64().iter().filter(|&&label| label == 9.0).count(), 1000);
}

const IMAGES: [[[f64; 2]; 2]; 2] = [[[1.0, 0.0], [1.0, 0.0]], [[0.0, 0.0], [1.0, 1.0]]];

/// What the fixtures were made from: the line `10 + 2 x`, and the two images.
fn trained() -> (Regressor, Classifier, TrainedVae) {
    let x: Vec<f64> = (0..40).map(f64::from).collect();
    let y: Vec<f64> = x.iter().map(|x| 10.0 + 2.0 * x + (5.0 * x).sin()).collect();
    let nuts = NutsNetwork::new(Network::new().dense(1)).sampler(Nuts::new().chains(1).draws(4)).seed(1);
    let (images, labels) = (IMAGES.repeat(20), [0, 1].repeat(20));
    let network = Network::new().conv(Conv::new(2, 2).padding(1)).tanh().max_pool(2).dense(2);
    let backprop = BayesByBackprop::new(network).epochs(200).learning_rate(0.05).seed(1);
    let vae = Vae::new(1).hidden([]).likelihood(Likelihood::Gaussian).epochs(200).learning_rate(0.05).seed(1);
    (nuts.regress(x, y).unwrap(), backprop.classify(&images, labels).unwrap(), vae.fit(&images).unwrap())
}

fn fixture(kind: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{kind}-v1.safetensors"))
}

#[test]
fn a_loaded_model_is_the_one_that_was_saved() {
    let (folder, (regressor, classifier, vae)) = (tempdir().unwrap(), trained());
    let path = folder.path().join("model");
    let curve = |regressor: &Regressor| regressor.predict([3.0, 50.0]).unwrap().noisy_interval(0.9).unwrap();
    regressor.save(&path).unwrap();
    assert_eq!(curve(&Regressor::load(&path).unwrap()), curve(&regressor));
    let chances = |classifier: &Classifier| classifier.predict(IMAGES).unwrap().probabilities();
    classifier.save(&path).unwrap();
    assert_eq!(chances(&Classifier::load(&path).unwrap()), chances(&classifier));
    let uses = |vae: &TrainedVae| (vae.generate(3, 1).unwrap(), vae.log_evidence(IMAGES, 3).unwrap());
    vae.save(&path).unwrap();
    assert_eq!(uses(&TrainedVae::load(&path).unwrap()), uses(&vae));
    assert_error(vae.save(folder.path().join("absent/model")), Io, &["absent"]);
}

#[test]
fn files_of_the_first_version_load() {
    let line = Regressor::load(fixture("regressor")).unwrap().predict([20.0]).unwrap();
    assert!((line.mean().item().unwrap() - 50.0).abs() < 0.5 && line.noisy_sd().item().unwrap() < 1.5);
    let classes = Classifier::load(fixture("classifier")).unwrap().predict(IMAGES).unwrap();
    assert!(classes.mean_log_likelihood([0, 1]).unwrap() > -0.3);
    let copies = TrainedVae::load(fixture("vae")).unwrap().reconstruct(IMAGES).unwrap();
    assert!(
        copies.to_f64().iter().zip(IMAGES.as_flattened().as_flattened()).all(|(a, b)| (a - b).abs() < 0.1)
    );
}

#[test]
fn broken_weights_name_the_file_and_the_cause() {
    let (folder, whole) = (tempdir().unwrap(), fs::read(fixture("classifier")).unwrap());
    let load = |bytes: &[u8]| Classifier::load(write(&folder, "broken.model", bytes));
    for len in [0, 5, 40, whole.len() - 1] {
        assert_error(load(&whole[..len]), Io, &["broken.model", "cut off"]);
    }
    assert_error(load(b"a foreign file, of some length"), Io, &["broken.model", "not a trained model"]);
    assert_error(Classifier::load(fixture("vae")), Io, &["vae-v1", "a vae", "not a classifier"]);
    assert_error(TrainedVae::load(fixture("regressor")), Io, &["regressor-v1", "not a vae"]);

    // Each edit keeps the length, so that the file is still well-formed safetensors.
    for (old, new, word) in [
        (r#"\"version\":1"#, r#"\"version\":9"#, "version 9"),
        (r#"\"dense\":2"#, r#"\"dense\":3"#, "network.1.weight.loc"),
        (r#"\"dense\":2"#, r#"\"dense\":0"#, "layer 3"),
        ("tanh", "sinh", "sinh"),
        ("0.bias.scale", "0.bias.SCALE", "0.bias.scale"),
        ("ppl.model", "ppl.other", "not a trained model"),
    ] {
        let start = whole.windows(old.len()).position(|window| window == old.as_bytes()).expect(old);
        let edited = [&whole[..start], new.as_bytes(), &whole[start + old.len()..]].concat();
        assert_error(load(&edited), Io, &["broken.model", word]);
    }
    let with_nan = [&whole[..whole.len() - 8], &f64::NAN.to_le_bytes()].concat();
    assert_error(load(&with_nan), Io, &["broken.model", "NaN"]);
}
