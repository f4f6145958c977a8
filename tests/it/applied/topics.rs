use ppl::ErrorKind;
use ppl::models::topics::*;
use proptest::prelude::*;
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use statrs::function::gamma::ln_gamma;

use super::assert_mean;
use crate::common::*;

fn numbered(documents: &[&[usize]], words: usize) -> Corpus {
    Corpus::from_ids(documents.iter().copied(), &Vocabulary::numbered(words).unwrap()).unwrap()
}

fn online(lda: &Lda, corpus: &Corpus, batches: usize, passes: usize) -> TopicModel {
    let mut online = lda.online(corpus.vocabulary(), corpus.len()).unwrap();
    (0..batches * passes)
        .for_each(|batch| online.update(&corpus.filter(|index| index % batches == batch % batches)).unwrap());
    online.model().unwrap()
}

fn each_fit(lda: &Lda, corpus: &Corpus, batches: usize) -> [TopicModel; 3] {
    [lda.fit(corpus).unwrap(), lda.fit_variational(corpus).unwrap(), online(lda, corpus, batches, 20)]
}

#[test]
fn an_empty_document_and_an_unused_word_do_no_harm() {
    let corpus = numbered(&[&[0, 0, 1], &[], &[1, 2]], 4);
    let lda = Lda::new(3).alpha([0.2, 0.3, 1.5]).seed(1);
    for model in each_fit(&lda, &corpus, 1) {
        let (proportions, without) = (model.proportions(&corpus).unwrap(), corpus.filter(|index| index != 1));
        let rows = proportions.to_f64();
        assert_all_close(&rows[3..6], &[0.1, 0.15, 0.75]);
        assert_eq!([&rows[..3], &rows[6..]].concat(), *model.proportions(&without).unwrap().to_f64());
        assert_eq!(model.perplexity(&corpus).unwrap(), model.perplexity(&without).unwrap());
        assert!(
            model
                .topics()
                .to_f64()
                .chunks(4)
                .all(|row| row[3] > 0.0 && (row.iter().sum::<f64>() - 1.0).abs() < 1e-9)
        );
        assert_error(
            model.coherence(Coherence::umass(), 4, &corpus),
            ErrorKind::InvalidArgument,
            &["`3`", "never occurs"],
        );
    }
    assert_error(lda.fit(&numbered(&[&[], &[]], 4)), ErrorKind::InvalidArgument, &["no tokens"]);
    assert_error(lda.fit_variational(&numbered(&[], 4)), ErrorKind::InvalidArgument, &["no tokens"]);
    assert_error(
        lda.online(corpus.vocabulary(), 9).unwrap().model(),
        ErrorKind::InvalidArgument,
        &["no tokens"],
    );
}

fn log_polya(prior: &[f64], counts: &[f64]) -> f64 {
    let each: f64 = prior.iter().zip(counts).map(|(a, n)| ln_gamma(a + n) - ln_gamma(*a)).sum();
    each + ln_gamma(prior.iter().sum()) - ln_gamma(prior.iter().chain(counts).sum())
}

/// The log evidence, and the posterior means of the log joint and of the topics, over every labelling.
fn enumerated(documents: &[&[usize]], alpha: &[f64], eta: &[f64]) -> (f64, Vec<f64>) {
    let tokens: Vec<(usize, usize)> =
        documents.iter().enumerate().flat_map(|(d, own)| own.iter().map(move |&w| (d, w))).collect();
    let (mut total, mut sums) = (0.0, vec![0.0; 1 + alpha.len() * eta.len()]);
    for labels in combinations(&vec![alpha.len(); tokens.len()]) {
        let (mut held, mut used) =
            (vec![vec![0.0; alpha.len()]; documents.len()], vec![vec![0.0; eta.len()]; alpha.len()]);
        for (&(document, word), &topic) in tokens.iter().zip(&labels) {
            held[document][topic] += 1.0;
            used[topic][word] += 1.0;
        }
        let log: f64 = held
            .iter()
            .map(|row| log_polya(alpha, row))
            .chain(used.iter().map(|row| log_polya(eta, row)))
            .sum();
        let means = used
            .iter()
            .flat_map(|row| row.iter().zip(eta).map(|(n, a)| (n + a) / row.iter().chain(eta).sum::<f64>()));
        sums.iter_mut().zip([log].into_iter().chain(means)).for_each(|(sum, own)| *sum += own * log.exp());
        total += log.exp();
    }
    (total.ln(), sums.iter().map(|sum| sum / total).collect())
}

#[test]
fn gibbs_sampling_has_the_exact_posterior_at_any_number_of_registers() {
    let eta = [0.3, 0.2, 0.6];
    for (topics, documents) in
        [(3, &[&[0, 0, 1][..], &[1, 2]][..]), (11, &[&[0, 1], &[1]]), (37, &[&[0, 1], &[1]])]
    {
        let alpha: Vec<f64> = (0..topics).map(|topic| 0.05 + f64::from(topic * topic % 7) / 4.0).collect();
        let (corpus, (_, expected)) = (numbered(documents, 3), enumerated(documents, &alpha, &eta));
        let fit =
            |seed| Lda::new(alpha.len()).alpha(&alpha).eta(eta).sweeps(30).seed(seed).fit(&corpus).unwrap();
        let fits: Vec<TopicModel> = (0..6000).map(fit).collect();
        assert_mean(fits.iter().map(|fit| fit.objectives()[2]), expected[0]);
        for entry in [0, 4, 3 * alpha.len() - 3] {
            assert_mean(fits.iter().map(|fit| fit.topics().to_f64()[entry]), expected[1 + entry]);
        }
    }
}

#[test]
fn the_variational_bound_is_below_the_evidence_and_meets_it_where_labels_are_independent() {
    let documents: &[&[usize]] = &[&[0, 0, 1], &[1, 2, 2]];
    // The dependence, and so the gap, falls as one over the strength of the priors.
    for (alpha, eta, gap) in [
        (&[0.7][..], [0.3, 0.2, 0.4], 1e-9),
        (&[0.5, 0.8], [0.3, 0.2, 0.4], f64::MAX),
        (&[5e3, 8e3], [3e3, 2e3, 4e3], 0.01),
    ] {
        let fit = Lda::new(alpha.len())
            .alpha(alpha)
            .eta(eta)
            .seed(1)
            .fit_variational(&numbered(documents, 3))
            .unwrap();
        let shortfall = enumerated(documents, alpha, &eta).0 - fit.objectives().last().unwrap();
        assert!((-1e-9..gap).contains(&shortfall) && fit.accuracy().unwrap().is_settled(), "{shortfall}");
    }
}

const ALPHA: [f64; 3] = [0.15, 0.3, 0.6];

/// Topic `k` is even over the words from `5 k` to `5 k + 4`.
fn planted(documents: usize, seed: u64) -> Corpus {
    let mut rng = rng(seed);
    let document = |_| {
        let shares =
            WeightedIndex::new(ALPHA.map(|own| rng.sample(rand_distr::Gamma::new(own, 1.0).unwrap())))
                .unwrap();
        (0..40).map(|_| 5 * rng.sample(&shares) + rng.random_range(0..5)).collect::<Vec<_>>()
    };
    Corpus::from_ids((0..documents).map(document), &Vocabulary::numbered(15).unwrap()).unwrap()
}

#[test]
fn every_method_finds_planted_topics_and_their_asymmetric_prior() {
    let (corpus, test) = (planted(800, 1), planted(200, 2));
    let truth: Vec<Vec<f64>> =
        (0..3).map(|topic| (0..15).map(|word| 0.2 * f64::from(word / 5 == topic)).collect()).collect();
    let best = TopicModel::new(truth, ALPHA, corpus.vocabulary()).unwrap().perplexity(&test).unwrap().value;
    for model in each_fit(&Lda::new(3).sweeps(600).seed(1), &corpus, 10) {
        let blocks: Vec<usize> =
            model.top_words(1).iter().map(|top| top[0].0.parse::<usize>().unwrap() / 5).collect();
        for ((row, &block), alpha) in model.topics().to_f64().chunks(15).zip(&blocks).zip(model.alpha()) {
            assert!(row[5 * block..][..5].iter().all(|own| (own - 0.2).abs() < 0.03), "{model}");
            // From 800 documents, each has a standard error of about 6%.
            assert!((alpha / ALPHA[block] - 1.0).abs() < 0.25, "{:?}", model.alpha());
        }
        assert!(model.perplexity(&test).unwrap().value < 1.01 * best);
    }
}

#[test]
fn the_scale_of_eta_is_learned() {
    let mut rng = rng(3);
    let weights =
        WeightedIndex::new((0..400).map(|_| rng.sample(rand_distr::Gamma::new(0.5, 1.0).unwrap()))).unwrap();
    let words: Vec<usize> = (0..20_000).map(|_| rng.sample(&weights)).collect();
    let mut counts = [0.0; 400];
    words.iter().for_each(|&word| counts[word] += 1.0);
    let height = |eta: &f64| log_polya(&[*eta; 400], &counts);
    let best = (100..1000)
        .map(|step| f64::from(step) / 1000.0)
        .max_by(|a, b| height(a).total_cmp(&height(b)))
        .unwrap();
    let (lda, corpus) = (Lda::new(1).tolerance(1e-9).sweeps(300).seed(1), numbered(&[&words], 400));
    for model in [lda.fit(&corpus), lda.fit_variational(&corpus)] {
        assert_within(&model.unwrap().eta().unwrap()[..1], &[best], 2e-3);
    }
}

fn weather() -> TopicModel {
    TopicModel::new(
        [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]],
        [0.5, 1.5],
        &Vocabulary::new(["rain", "wind", "goal"]).unwrap(),
    )
    .unwrap()
}

#[test]
fn new_documents_are_matched_by_spelling_and_exact_for_one_token() {
    let corpus = Corpus::from_tokens([vec!["sun", "goal"], vec!["rain"], vec!["rain", "rain"]]).unwrap();
    let first = |likelihoods: [f64; 2]| {
        (0.5 + 0.5 * likelihoods[0] / (0.5 * likelihoods[0] + 1.5 * likelihoods[1])) / 3.0
    };
    let (goal, rain) = (first([0.1, 0.7]), first([0.6, 0.1]));
    assert_all_close(
        &weather().proportions(&corpus).unwrap().to_f64()[..4],
        &[goal, 1.0 - goal, rain, 1.0 - rain],
    );

    let found = weather().perplexity(&corpus).unwrap();
    let expected = (0.25 * 0.1 + 0.75 * 0.7) * (0.25 * 0.6 + 0.75 * 0.1) * (rain * 0.6 + (1.0 - rain) * 0.1);
    assert_eq!((found.tokens, found.unknown), (3, 1));
    assert_close(found.value, expected.powf(-1.0 / 3.0));
    assert_error(
        weather().proportions(&numbered(&[&[0], &[1, 3]], 4)),
        ErrorKind::Index,
        &["entry 1 of document 1", "word 3"],
    );
    assert_error(
        weather().perplexity(&Corpus::from_tokens([["sun"]]).unwrap()),
        ErrorKind::InvalidArgument,
        &["no tokens"],
    );
}

#[test]
fn coherence_is_gensims() {
    let corpus = Corpus::from_tokens(
        ["a b c a", "b c d", "a d e e", "c b f a", "e f", "a b"].map(|own| own.split(' ')),
    )
    .unwrap();
    let topics = [&["a", "b", "c"][..], &["e", "d", "f", "b"]];
    for (measure, expected) in [
        (Coherence::umass(), [-0.4228371085, -9.3062343961]),
        (Coherence::npmi(), [0.2516291674, -0.2890955812]),
        (Coherence::cv(), [0.778522284, 0.1065155637]),
    ] {
        assert_all_close(&measure.score(topics, &corpus).unwrap(), &expected);
    }
    assert_error(
        Coherence::cv().score([["a", "z"]], &corpus),
        ErrorKind::InvalidArgument,
        &["`z`", "topic 0"],
    );
    assert_error(Coherence::cv().score([["a"]], &corpus), ErrorKind::InvalidArgument, &["at least 2"]);
}

#[test]
fn settings_are_checked() {
    let corpus = numbered(&[&[0, 1]], 2);
    let words = Corpus::from_tokens([["rain"]]).unwrap();
    assert_error(
        Lda::new(1).sweeps(1).fit(&corpus).unwrap().perplexity(&words),
        ErrorKind::InvalidArgument,
        &["only ids"],
    );
    assert_error(Lda::new(0).fit(&corpus), ErrorKind::InvalidArgument, &["`topics`"]);
    assert_error(Lda::new(2).alpha([1.0; 3]).fit(&corpus), ErrorKind::Shape, &["`alpha`", "2 topics"]);
    assert_error(Lda::new(2).eta([1.0, f64::NAN]).fit(&corpus), ErrorKind::InvalidArgument, &["`eta[1]`"]);
    assert_error(Lda::new(60_000).fit(&numbered(&[&[0]], 1 << 20)), ErrorKind::TooLarge, &["pruned"]);
    assert_error(
        Lda::new(2).online(corpus.vocabulary(), 5).unwrap().schedule(0.0, 0.7),
        ErrorKind::InvalidArgument,
        &["`delay`"],
    );
    assert_error(
        TopicModel::new([[0.5, 0.2]], 1.0, corpus.vocabulary()),
        ErrorKind::InvalidParameter,
        &["row 0", "0.7"],
    );
}

#[test]
fn memory_does_not_grow_with_documents_times_words() {
    let vocabulary = Vocabulary::numbered(20_000).unwrap();
    let corpus = Corpus::from_ids((0..20_000).map(|id| [id, id * 7 % 20_000]), &vocabulary).unwrap();
    let lda = Lda::new(4).sweeps(2).max_iterations(1).seed(1);
    let used = allocation_counter::measure(|| {
        drop([lda.fit(&corpus).unwrap(), lda.fit_variational(&corpus).unwrap()])
    });
    assert!(used.bytes_max < 8 << 20, "{used:?}");
}

#[test]
#[ignore = "needs the reference data"]
fn topics_of_reuters_predict_far_better_than_word_counts() {
    let vocabulary = Vocabulary::read(data_dir().join("topics/reuters.tokens")).unwrap();
    let corpus = Corpus::read_ldac(data_dir().join("topics/reuters.ldac"), Some(&vocabulary)).unwrap();
    assert_eq!((corpus.len(), corpus.tokens(), vocabulary.len()), (395, 84_010, 4258));
    let (training, test) = (corpus.filter(|index| index % 5 < 4), corpus.filter(|index| index % 5 == 4));
    let counts = Lda::new(1).seed(1).fit_variational(&training).unwrap().perplexity(&test).unwrap().value;
    for model in each_fit(&Lda::new(20).sweeps(200).max_iterations(20).seed(1), &training, 5) {
        assert!(model.perplexity(&test).unwrap().value < 0.8 * counts);
    }
}

proptest! {
    #![proptest_config(seeded_cases(200))]

    #[test]
    fn sliding_windows_are_counted_as_by_brute_force(
        mut documents in prop::collection::vec(prop::collection::vec(0..5_usize, 0..12), 0..5), window in 1..6_usize,
    ) {
        documents.extend([vec![0], vec![1]]);
        let windows: Vec<&[usize]> = documents.iter().flat_map(|own| own.windows(window.min(own.len()).max(1))).collect();
        let share = |words: &[usize]| windows.iter().filter(|own| words.iter().all(|word| own.contains(word))).count() as f64 / windows.len() as f64;
        let both = share(&[0, 1]) + 1e-12;
        let corpus = Corpus::from_ids(&documents, &Vocabulary::numbered(5).unwrap()).unwrap();
        let found = Coherence::npmi().window(window).score([["0", "1"]], &corpus).unwrap();
        assert_all_close(&found, &[(both / (share(&[0]) * share(&[1]))).ln() / -both.ln()]);
    }

    #[test]
    fn any_priors_give_proper_topics_and_proportions(
        mut documents in prop::collection::vec(prop::collection::vec(0..6_usize, 0..8), 0..4),
        topics in 1..20_usize, alpha in -12..=9, eta in -12..=9, learns: bool,
    ) {
        documents.push(vec![2]);
        let corpus = Corpus::from_ids(&documents, &Vocabulary::numbered(7).unwrap()).unwrap();
        let [alpha, eta] = [alpha, eta].map(|power| 10_f64.powi(power).clamp(1e-12, 1e9));
        let lda = Lda::new(topics).alpha(alpha).eta(eta).learn_alpha(learns).learn_eta(learns).sweeps(30).max_iterations(5).seed(1);
        for model in each_fit(&lda, &corpus, 1) {
            for (rows, width) in [(model.topics(), 7), (model.proportions(&corpus).unwrap(), topics)] {
                prop_assert!(rows.to_f64().chunks(width).all(|row| row.iter().all(|&own| own > 0.0) && (row.iter().sum::<f64>() - 1.0).abs() < 1e-9));
            }
            prop_assert!(model.perplexity(&corpus).unwrap().value.is_finite() && model.objectives().iter().all(|own| own.is_finite()));
        }
    }
}
