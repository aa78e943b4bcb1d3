//! Puts the sources of a SELECT in its scope, and reads them.

use super::flow::Flow;
use super::rank::Bounds;
use super::{Context, KeyPart, Reader};
use crate::error::Result;
use crate::session::Session;
use crate::syntax::ast::{Origin, Select, Source};
use crate::typing::Binder;
use crate::typing::scope::Scope;

/// The binder of a pull query, which reads a table or a stream as it is.
pub(super) fn binder<'a>(session: &'a Session, select: &Select) -> Result<Binder<'a>> {
    let is_derived = |source: &&Source| !matches!(source.origin, Origin::Catalog);
    let clauses = [
        ("a subquery, WITH or UNION ALL", select.sources().find(is_derived).map(|it| it.name.span)),
        ("a hint", select.broadcast.first().map(|it| it.span)),
        ("QUALIFY", select.qualify.as_ref().map(|it| it.span)),
        ("TTL", select.ttl.map(|it| it.span)),
    ];
    if let Some((clause, span)) = clauses.into_iter().find_map(|(it, span)| Some((it, span?))) {
        return Err(span
            .invalid(format!("a pull query cannot have {clause}"))
            .fix("add EMIT CHANGES for a push query, or make a table of it and read that"));
    }
    let mut scope = Scope::default();
    for source in select.sources() {
        scope.add_source(&source.alias.text, &session.entry(&source.name)?.relation);
    }
    let mut binder = Binder::new(session, scope);
    binder.windowed = select.window.is_some();
    Ok(binder)
}

impl<'a> Context<'a> {
    /// The scope, each source's rows with their columns counted from 0, and the first one's key.
    pub(super) fn sources(&self, select: &Select) -> Result<(Scope<'a>, Vec<Flow>, Vec<KeyPart>)> {
        let (mut scope, mut flows, mut first_key) = (Scope::default(), Vec::new(), None);
        for (index, source) in select.sources().enumerate() {
            check_distinct(&scope, source)?;
            let query = match &source.origin {
                Origin::Catalog => {
                    let entry = self.session.entry(&source.name)?;
                    scope.add_source(&source.alias.text, &entry.relation);
                    flows.push(Flow::scan(&scope, index, !entry.sources.is_empty()));
                    continue;
                }
                Origin::Query(inner) => {
                    let bounds =
                        Bounds { filter: select.filter.as_ref(), alias: &source.alias.text };
                    self.select(inner, Reader::Outer, bounds)?
                }
                Origin::Union(selects) => self.union(selects)?,
            };
            let (flow, key) = self.subquery(&mut scope, source, query)?;
            flows.push(flow);
            first_key = first_key.or((index == 0).then_some(key));
        }
        let part =
            |&at: &usize| KeyPart::new(scope.read(at), scope.qualified(at, '.'), select.span);
        let key = first_key.unwrap_or_else(|| scope.sources[0].keys.iter().map(part).collect());
        Ok((scope, flows, key))
    }
}

fn check_distinct(scope: &Scope<'_>, Source { name, alias, origin }: &Source) -> Result<()> {
    let mut read_whole = scope.sources.iter().filter(|source| source.selected.is_none());
    if matches!(origin, Origin::Catalog) && read_whole.any(|source| source.name == name.text) {
        return Err(name
            .span
            .invalid(format!("{} cannot be joined to itself", name.text))
            .fix(format!("join (SELECT * FROM {}) under another alias", name.text)));
    }
    match scope.sources.iter().any(|source| source.alias == alias.text) {
        true => Err(alias
            .span
            .invalid(format!("two sources are called {}", alias.text))
            .fix("give each an alias of its own")),
        false => Ok(()),
    }
}
