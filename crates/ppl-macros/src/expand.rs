//! Generates the function that captures the arguments and returns the model.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{FnArg, Ident, ItemFn, Pat, PatType, Path, Stmt, parse_quote};

use crate::parse::Settings;
use crate::{body, signature};

pub(crate) fn model(mut function: ItemFn, settings: &Settings) -> TokenStream {
    let library = &settings.library;
    let (mut captures, mut bindings) = (Vec::new(), Vec::new());
    for (position, input) in function.sig.inputs.iter_mut().enumerate() {
        if let FnArg::Typed(argument) = input {
            let (capture, binding) = capture(argument, position, library);
            captures.push(capture);
            bindings.push(binding);
        }
    }
    let output = signature::rewrite(&mut function.sig, library).map(|ty| quote!(-> #ty));

    body::name_sites(&mut function.block);
    function.block.stmts.splice(0..0, bindings);
    let body = &function.block;
    function.block = parse_quote!({
        #(#captures)*
        #library::Model::new(move || #output #body)
    });

    // First, so that the user's own lint levels win.
    let lints = [parse_quote!(#[allow(clippy::needless_range_loop)]), parse_quote!(#[deny(unused_must_use)])];
    function.attrs.splice(0..0, lints);
    function.into_token_stream()
}

/// Moves the argument's pattern into the body. Returns the statement that captures the argument, and the one that
/// binds the pattern to a clone of it in each run.
fn capture(argument: &mut PatType, position: usize, library: &Path) -> (Stmt, Stmt) {
    // Invisible to the user's code and to lints, though errors point at the argument.
    let span = argument.pat.span().resolved_at(Span::mixed_site());
    let mut name = match &*argument.pat {
        Pat::Ident(binding) => binding.ident.clone(),
        _ => Ident::new(&format!("__argument_{position}"), span),
    };
    name.set_span(span);
    let pattern = std::mem::replace(&mut *argument.pat, parse_quote!(#name));

    let attributes = argument.attrs.clone();
    argument.attrs.retain(|attribute| attribute.path().is_ident("cfg"));
    let conditions = &argument.attrs;
    // With the whole call at one place, the compiler's reports of an unfit argument merge into one.
    let library = library.to_token_stream().into_iter().map(|mut token| {
        if token.to_string() != "$crate" {
            token.set_span(span);
        }
        token
    });
    let call = quote_spanned!(span=> #(#library)*::__capture(#name));
    (parse_quote!(#(#conditions)* let #name = #call;), parse_quote!(#(#attributes)* let #pattern = #name();))
}
