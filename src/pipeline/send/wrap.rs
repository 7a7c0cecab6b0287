//! Puts messages into outgoing envelopes.

use std::borrow::Borrow;

use super::passes::spooled;
use super::template::Halves;
use super::{Draft, Sender};
use crate::catalog::TypeId;
use crate::context::{Body, Context, Message};
use crate::xml::{Charset, Output, Prolog};
use crate::{Error, ErrorKind};

impl Sender<'_> {
    /// A message of the type `envelope` that holds `messages`, with the context of the first.
    pub fn wrap<'m>(
        &self,
        envelope: TypeId,
        messages: impl IntoIterator<Item: Borrow<Message<'m>>>,
    ) -> Result<Message<'static>, Error> {
        let mut messages = messages.into_iter().peekable();
        let mut draft = Draft::new(&self.catalog.schema, Body::default(), true);
        let mut header = Context::new(&self.catalog.schema);
        if let Some(first) = messages.peek() {
            draft.copy_context(self, first.borrow())?;
            header = self.context_of(first.borrow())?.to_static();
        }
        let contents = |prolog, out: &mut Output<'_>| {
            messages.try_for_each(|message| self.demoted(message.borrow(), prolog, out))
        };
        draft.body =
            spooled(|out| self.enclose(&[envelope], &header, Prolog::Keep, out, contents))?;
        draft.finish(self)
    }

    /// Writes `contents` inside `envelopes`, outermost first, whose empty nodes `header` fills.
    pub(super) fn enclose<'p>(
        &self,
        envelopes: &[TypeId],
        header: &Context<'_>,
        mut prolog: Prolog<'p>,
        out: &mut Output<'_>,
        contents: impl FnOnce(Prolog<'p>, &mut Output<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut tails = Vec::with_capacity(envelopes.len());
        for &envelope in envelopes {
            let halves = self.open(envelope, header, prolog)?;
            out.write(&halves.head)?;
            prolog = Prolog::Embed {
                shield: halves.has_default_namespace,
            };
            tails.push(halves.tail);
        }
        contents(prolog, out)?;
        tails.iter().rev().try_for_each(|tail| Ok(out.write(tail)?))
    }

    fn open(
        &self,
        envelope: TypeId,
        header: &Context<'_>,
        prolog: Prolog<'_>,
    ) -> Result<Halves, Error> {
        let kind = &self.catalog[envelope];
        let unusable = |problem| Error::new(ErrorKind::Unsupported, problem);
        let template = self.outgoing[envelope.0 as usize].template.as_ref();
        let template = template.ok_or_else(|| {
            unusable(format!(
                "{} has no `body`, so it is not an envelope",
                kind.name
            ))
        })?;
        let text = template.text(kind, header).map_err(unusable)?;
        let mut filled = Vec::with_capacity(text.len() * 2);
        let out = &mut Output::new(&mut filled, Charset::UTF_8);
        self.demote((&Body::from(&*text), header), Some(envelope), prolog, out)?;
        Halves::cut(&filled, kind, self.limits).map_err(unusable)
    }
}
