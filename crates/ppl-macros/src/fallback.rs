//! What to emit beside an error, so that the places that use the item do not report errors of their own.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, GenericArgument, ItemFn, PathArguments, PathSegment, ReturnType, parse_quote};

use crate::parse::Settings;
use crate::signature;

pub(crate) fn unchanged(item: TokenStream, error: Error) -> TokenStream {
    let error = error.into_compile_error();
    quote!(#error #item)
}

/// A function with the signature that callers expect, and the error for its body.
pub(crate) fn stub(function: ItemFn, settings: &Settings, error: Error) -> TokenStream {
    let ItemFn { attrs, vis, mut sig, .. } = function;
    sig.asyncness = None;
    sig.abi = None;
    if let Some(model) = settings.declared_model(&sig.output) {
        sig.output = output_of(model);
    }
    signature::rewrite(&mut sig, &settings.library);
    let attrs = attrs.iter().filter(|attribute| matches!(attribute.style, syn::AttrStyle::Outer));
    let error = error.into_compile_error();
    quote!(#(#attrs)* #[allow(unused)] #vis #sig { #error })
}

fn output_of(model: &PathSegment) -> ReturnType {
    match &model.arguments {
        PathArguments::AngleBracketed(list) if let Some(GenericArgument::Type(ty)) = list.args.last() => {
            parse_quote!(-> #ty)
        }
        _ => ReturnType::Default,
    }
}
