//! The `#[model]` attribute. Use it through the `ppl-kit` package.

mod body;
mod expand;
mod fallback;
mod parse;
mod signature;
mod validate;

use proc_macro::TokenStream;

/// Turns a function into one that returns a `Model`.
///
/// Calling the function runs nothing. It captures the arguments, and the body runs whenever the model is traced,
/// fitted, or called from another model with `.call()`.
///
/// ```
/// # extern crate ppl_core as ppl;
/// use ppl::prelude::*;
///
/// #[model]
/// fn location(scale: f64) -> Value {
///     let mu = sample!(Normal::new(0.0, scale)); // the site is named "mu"
///     mu + 170.0
/// }
///
/// #[model]
/// fn heights(y: &[f64]) {
///     let mean = location(20.0).call();
///     observe!("y", Normal::new(mean, 8.0), y);
/// }
///
/// let trace = heights(&[168.0, 181.0]).seed(1).trace()?;
/// assert!(trace.site("mu").is_ok());
/// # Ok::<(), ppl::Error>(())
/// ```
///
/// # Arguments
///
/// Each run gets its own clone of every argument, and chains run on several threads, so arguments must be
/// `Clone + Send + Sync`. Pass large data by reference. Type parameters and `impl Trait` get these bounds
/// without your writing them (only `Sync` behind a reference). A method takes `&self`.
///
/// # The result
///
/// Declare the type that the body returns: `fn f(x: &[f64]) -> T` becomes
/// `fn f<'model>(x: &'model [f64]) -> Model<'model, T>`. A model that borrows nothing is a `Model<'static, T>`.
///
/// # In the body
///
/// - `let mu = sample!(distribution);` and `let theta = deterministic!(value);` name the site after the variable.
/// - An unused `#[must_use]` value is an error, so that a forgotten `.call()` does not compile.
/// - `clippy::needless_range_loop` is allowed, since sites in a loop need the index for their names.
///
/// # Options
///
/// `#[model(crate = path)]` says where the library is, if it is not `::ppl`.
#[proc_macro_attribute]
pub fn model(options: TokenStream, item: TokenStream) -> TokenStream {
    let function = match parse::function(item.clone().into()) {
        Ok(function) => function,
        Err(error) => return fallback::unchanged(item.into(), error).into(),
    };
    let mut settings = parse::Settings::default();
    match settings.read(options.into()).and_then(|()| validate::check(&function, &settings)) {
        Ok(()) => expand::model(function, &settings).into(),
        Err(error) => fallback::stub(function, &settings, error).into(),
    }
}

/// Edition 2021 captures lifetimes in `impl Trait` and drops temporaries differently.
///
/// ```edition2021
/// # extern crate ppl_core as ppl;
/// use ppl::prelude::*;
///
/// #[model]
/// fn labelled(label: std::borrow::Cow<str>, link: impl Fn(Value) -> Value, y: &[f64]) -> Option<&f64> {
///     plate!(&label, y.len(), {
///         let mu = sample!(Normal::new(0.0, 1.0));
///         observe!("y", Normal::new(link(mu), 1.0), y);
///         y.first()
///     })
/// }
///
/// let y = vec![1.0, 2.0];
/// assert_eq!(*labelled("row".into(), |mu| mu + 1.0, &y).seed(1).trace()?.output(), Some(&1.0));
/// # Ok::<(), ppl::Error>(())
/// ```
#[cfg(doctest)]
struct Edition2021;
