//! Rewrites a signature so that the function returns a `Model` that lives as long as its arguments do.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Expr, FnArg, GenericArgument, Ident, Lifetime, ParenthesizedGenericArguments, PatType, Path,
    PathArguments, ReceiverKind, ReturnType, Signature, Type, TypeFnPtr, TypeImplTrait, TypePath,
    TypeReference, WherePredicate, parse_quote,
};

/// Types known to have no lifetime parameter. Leaving one out only makes the generated signature longer.
const WITHOUT_LIFETIME: &[&str] = &[
    "f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "bool", "char",
    "str", "String", "Vec", "Box", "Arc", "Option", "Result", "Value", "Array",
];

/// Returns the type that the body yields, unless it is an `impl Trait`, which a closure cannot declare.
pub(crate) fn rewrite(signature: &mut Signature, library: &Path) -> Option<Type> {
    let lifetime = unused_lifetime(signature);
    let mut parameters: Vec<Ident> =
        signature.generics.type_params().map(|param| param.ident.clone()).collect();
    // Or clippy would blame the user for bounding a parameter in two places.
    parameters.iter_mut().for_each(|parameter| parameter.set_span(Span::call_site()));
    let mut predicates: Vec<WherePredicate> = (signature.generics.lifetimes())
        .map(|param| param.lifetime.to_token_stream())
        .chain(parameters.iter().map(Ident::to_token_stream))
        .map(|param| parse_quote!(#param: #lifetime))
        .collect();

    for input in std::mem::take(&mut signature.inputs) {
        let mut walk = TypeWalk::new(&lifetime, &parameters, Holding::Owned);
        signature.inputs.extend(walk.input(input));
        predicates.append(&mut walk.predicates);
    }

    let mut output = match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => Type::clone(ty),
    };
    let mut walk = TypeWalk::new(&lifetime, &parameters, Holding::Returned);
    walk.visit_type_mut(&mut output);
    if walk.may_borrow && !walk.has_impl_trait {
        predicates.push(parse_quote!(#output: #lifetime));
    }

    signature.output = parse_quote!(-> #library::Model<#lifetime, #output>);
    let position = signature.generics.lifetimes().count();
    signature.generics.params.insert(position, parse_quote!(#lifetime));
    signature.generics.make_where_clause().predicates.extend(predicates);
    (!walk.has_impl_trait).then_some(output)
}

fn unused_lifetime(signature: &Signature) -> Lifetime {
    let mut name = String::from("model");
    while names_lifetime(signature.to_token_stream(), &name) {
        name.push('_');
    }
    Lifetime::new(&format!("'{name}"), Span::call_site())
}

fn names_lifetime(tokens: TokenStream, name: &str) -> bool {
    let mut after_apostrophe = false;
    tokens.into_iter().any(|token| {
        let is_apostrophe = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        let is_lifetime = std::mem::replace(&mut after_apostrophe, is_apostrophe);
        match token {
            TokenTree::Ident(ident) => is_lifetime && ident == name,
            TokenTree::Group(group) => names_lifetime(group.stream(), name),
            _ => false,
        }
    })
}

/// How the model holds the part of a type being visited, which decides the bounds that it needs.
#[derive(Clone, Copy, PartialEq)]
enum Holding {
    Owned,
    InArc,
    Borrowed,
    Returned,
}

impl Holding {
    fn bounds(self) -> Vec<Path> {
        let mut all: Vec<Path> = vec![
            parse_quote!(::core::marker::Sync),
            parse_quote!(::core::marker::Send),
            parse_quote!(::core::clone::Clone),
        ];
        all.truncate(match self {
            Self::Returned => 0,
            Self::Borrowed => 1,
            Self::InArc => 2,
            Self::Owned => 3,
        });
        all
    }
}

/// Gives elided lifetimes the model's, and generic types the bounds that the model needs.
struct TypeWalk<'a> {
    lifetime: &'a Lifetime,
    parameters: &'a [Ident],
    holding: Holding,
    behind_reference: bool,
    predicates: Vec<WherePredicate>,
    /// The type may have a lifetime that is not written, as in `ArrayView2<f64>`.
    may_borrow: bool,
    has_impl_trait: bool,
}

impl<'a> TypeWalk<'a> {
    fn new(lifetime: &'a Lifetime, parameters: &'a [Ident], holding: Holding) -> Self {
        Self {
            lifetime,
            parameters,
            holding,
            behind_reference: false,
            predicates: Vec::new(),
            may_borrow: false,
            has_impl_trait: false,
        }
    }

    fn input(&mut self, mut input: FnArg) -> Vec<FnArg> {
        match &mut input {
            FnArg::Receiver(receiver) => {
                if let ReceiverKind::Reference(_, lifetime @ None, _) = &mut receiver.kind {
                    *lifetime = Some(self.lifetime.clone());
                }
                self.visit_receiver_mut(receiver);
            }
            FnArg::Typed(argument) => {
                self.visit_type_mut(&mut argument.ty);
                if self.may_borrow && !self.has_impl_trait {
                    return self.outliving(argument);
                }
            }
        }
        vec![input]
    }

    /// A `where` clause cannot name a hidden lifetime. The projection is the same type, and implies that it
    /// outlives the model. Documentation shows the type as written.
    fn outliving(&self, argument: &PatType) -> Vec<FnArg> {
        let (PatType { attrs, pat, ty, .. }, lifetime) = (argument, self.lifetime);
        let projection = quote!(<&#lifetime #ty as ::core::ops::Deref>::Target);
        vec![parse_quote!(#[cfg(doc)] #argument), parse_quote!(#[cfg(not(doc))] #(#attrs)* #pat: #projection)]
    }
}

fn has_lifetime_argument(arguments: &PathArguments) -> bool {
    matches!(arguments, PathArguments::AngleBracketed(list)
        if matches!(list.args.first(), Some(GenericArgument::Lifetime(_))))
}

impl VisitMut for TypeWalk<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.lifetime.clone();
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        self.visit_lifetime_mut(reference.lifetime.get_or_insert_with(|| self.lifetime.clone()));
        let outer = (self.holding, self.behind_reference);
        if self.holding == Holding::Owned {
            self.holding = Holding::Borrowed;
        }
        self.behind_reference = true;
        self.visit_type_mut(&mut reference.elem);
        (self.holding, self.behind_reference) = outer;
        // `&impl A + B` does not parse.
        if let Type::ImplTrait(elem) = &*reference.elem {
            *reference.elem = parse_quote!((#elem));
        }
    }

    fn visit_type_path_mut(&mut self, ty: &mut TypePath) {
        let Some(last) = ty.path.segments.last() else { return };
        let outer = self.holding;
        if let Some(parameter) = self.parameters.iter().find(|parameter| ty.path.is_ident(*parameter)) {
            let bounds = outer.bounds();
            self.predicates
                .extend(bounds.iter().map(|bound| -> WherePredicate { parse_quote!(#parameter: #bound) }));
        } else if last.ident == "Arc" && outer != Holding::Returned {
            self.holding = Holding::InArc;
        } else if !WITHOUT_LIFETIME.iter().any(|known| last.ident == known) {
            self.may_borrow |= !self.behind_reference && !has_lifetime_argument(&last.arguments);
        }
        visit_mut::visit_type_path_mut(self, ty);
        self.holding = outer;
    }

    fn visit_type_impl_trait_mut(&mut self, ty: &mut TypeImplTrait) {
        self.has_impl_trait = true;
        // The model holds nothing of the types that the bounds mention.
        let holding = std::mem::replace(&mut self.holding, Holding::Returned);
        visit_mut::visit_type_impl_trait_mut(self, ty);
        self.holding = holding;
        let (bounds, lifetime) = (holding.bounds(), self.lifetime);
        let written = ty.bounds.iter();
        if let Type::ImplTrait(bounded) = parse_quote!(impl #(#written +)* #(#bounds +)* #lifetime) {
            ty.bounds = bounded.bounds;
        }
    }

    // Lifetimes elided in `fn(&T)` and `Fn(&T)` belong to those functions.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {}
    fn visit_expr_mut(&mut self, _: &mut Expr) {}
}
