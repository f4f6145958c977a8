//! Reads the attribute's options and the item under it.

use proc_macro2::{Span, TokenStream};
use syn::parse::Parser;
use syn::{Error, Item, ItemFn, Path, PathSegment, Result, ReturnType, Type, parse_quote};

pub(crate) struct Settings {
    /// Where generated code finds the library.
    pub(crate) library: Path,
}

impl Default for Settings {
    fn default() -> Self {
        Self { library: parse_quote!(::ppl) }
    }
}

impl Settings {
    /// Keeps what it has read when it fails, for the fallback to use.
    pub(crate) fn read(&mut self, options: TokenStream) -> Result<()> {
        let mut seen = false;
        let parser = syn::meta::parser(|option| {
            if !option.path.is_ident("crate") {
                return Err(option.error("unknown option: `#[model]` takes only `crate = path`"));
            }
            if std::mem::replace(&mut seen, true) {
                return Err(option.error("`crate` is given twice"));
            }
            self.library = option
                .value()
                .and_then(Path::parse_mod_style)
                .map_err(|_| option.error("expected a path without quotes, as in `crate = my_crate::ppl`"))?;
            Ok(())
        });
        parser.parse2(options)
    }

    /// The `Model<..>` in the return type, if it is the library's and not a namesake in another module.
    pub(crate) fn declared_model<'a>(&self, output: &'a ReturnType) -> Option<&'a PathSegment> {
        let ReturnType::Type(_, ty) = output else { return None };
        let Type::Path(ty) = ungrouped(ty) else { return None };
        let mut segments = ty.path.segments.iter().rev();
        let (last, library) = (segments.next()?, self.library.segments.last()?);
        (last.ident == "Model" && segments.next().is_none_or(|parent| parent.ident == library.ident))
            .then_some(last)
    }
}

pub(crate) fn function(item: TokenStream) -> Result<ItemFn> {
    match syn::parse2(item)? {
        Item::Fn(function) => Ok(function),
        _ => Err(Error::new(Span::call_site(), "`#[model]` goes on a function with a body")),
    }
}

/// Looks through parentheses, and the invisible ones around a type that came through `macro_rules!`.
pub(crate) fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        _ => ty,
    }
}
