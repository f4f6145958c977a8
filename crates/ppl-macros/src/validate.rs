//! Rejects what cannot be a model, pointing at the tokens at fault.

use quote::ToTokens;
use syn::{Error, FnArg, ItemFn, Receiver, ReceiverKind, Result, ReturnType, Safety, Signature, Type};

use crate::body;
use crate::parse::{Settings, ungrouped};

pub(crate) fn check(function: &ItemFn, settings: &Settings) -> Result<()> {
    let signature = &function.sig;
    check_qualifiers(signature)?;
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(receiver) => check_receiver(receiver)?,
            FnArg::Typed(argument) => check_argument(&argument.ty)?,
        }
    }
    if let Some(model) = settings.declared_model(&signature.output) {
        return reject(
            model,
            "`#[model]` wraps the return type in `Model` itself: declare the type that the body returns, \
             and run an inner model with `.call()`",
        );
    }
    if matches!(signature.output, ReturnType::Default)
        && let Some(question_mark) = body::first_question_mark(&function.block)
    {
        return reject(
            question_mark,
            "`?` needs a model that returns a `Result` or an `Option`; sites need no `?`, because their mistakes \
             come back from `run` or `trace`",
        );
    }
    Ok(())
}

fn reject(tokens: impl ToTokens, message: &str) -> Result<()> {
    Err(Error::new_spanned(tokens, message))
}

fn check_qualifiers(signature: &Signature) -> Result<()> {
    if let Some(token) = &signature.constness {
        return reject(token, "a model cannot be `const`");
    }
    if let Some(token) = &signature.asyncness {
        return reject(
            token,
            "a model cannot be `async`: await its data first, and pass that as an argument",
        );
    }
    if let Safety::Unsafe(token) = &signature.safety {
        return reject(
            token,
            "a model cannot be `unsafe`: its body runs later, outside the caller's `unsafe` block",
        );
    }
    if let Some(abi) = &signature.abi {
        return reject(abi, "a model cannot be `extern`");
    }
    Ok(())
}

fn check_receiver(receiver: &Receiver) -> Result<()> {
    let shared = match &receiver.kind {
        ReceiverKind::Reference(_, _, mutability) => mutability.is_none(),
        ReceiverKind::Typed(_, ty) => matches!(ungrouped(ty), Type::Reference(ty) if ty.mutability.is_none()),
        _ => false,
    };
    if shared {
        return Ok(());
    }
    reject(receiver, "a model runs many times, on several threads, so a method must take `&self`")
}

fn check_argument(ty: &Type) -> Result<()> {
    match ungrouped(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => reject(
            reference,
            "a model runs many times, on several threads, so it cannot take `&mut`: take `&` or a value, \
             and return what you compute",
        ),
        _ => Ok(()),
    }
}
