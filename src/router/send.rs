//! Sending and wrapping messages.

use std::borrow::Borrow;
use std::io::Write;

use super::Router;
use super::compile::{Compiled, find_type};
use crate::context::{Message, suggestion};
use crate::pipeline::send::Sender;
use crate::{Error, ErrorKind};

impl Router {
    /// Writes a message's body to `out` as the pipeline of the send port `port` has it.
    ///
    /// A body of any size streams through in flat memory, in several writes, so buffer a file.
    /// After an error, what has been written is incomplete and must be discarded.
    ///
    /// ```
    /// use sortyard::app::{App, MessageType, SendPort};
    ///
    /// let app = App::new()
    ///     .message(MessageType::new("Batch").body("Orders").promote("Shop", "@shop"))
    ///     .message(MessageType::new("Order").promote("Shop", "Shop"))
    ///     .send(SendPort::new("all").filter("true"));
    /// let router = sortyard::Router::new(app)?;
    ///
    /// let mut out = Vec::new();
    /// let batch = b"<Batch shop='A&amp;B'><Orders><Order><Shop/></Order></Orders></Batch>";
    /// for outcome in router.worker().route(batch)? {
    ///     router.assemble("all", outcome.message(), &mut out)?;
    /// }
    /// assert_eq!(out, b"<Order><Shop>A&amp;B</Shop></Order>");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn assemble(
        &self,
        port: &str,
        message: &Message<'_>,
        mut out: impl Write,
    ) -> Result<(), Error> {
        let compiled = self.compiled();
        let assemblers = &compiled.outlets.assemblers;
        let assembler = assemblers.get(port).ok_or_else(|| {
            let hint = suggestion(port, assemblers.keys().map(String::as_str));
            Error::new(
                ErrorKind::UnknownPort,
                format!("there is no send port {port}{hint}"),
            )
        })?;
        compiled.sending(|sender| sender.assemble(assembler, message, &mut out))
    }

    /// A new message: an envelope of the type `envelope`, named as in the app, around `messages`.
    ///
    /// Each message is demoted, and the envelope's header is filled from the first one's context.
    /// That context is also copied, as [`MessageBuilder::copy_context`](super::MessageBuilder)
    /// does. A large envelope is kept in a temporary file. To nest envelopes, wrap again.
    ///
    /// ```
    /// use sortyard::app::{App, MessageType};
    ///
    /// let app = App::new()
    ///     .message(MessageType::new("Batch").body("Orders").promote("Shop", "Head/Shop"))
    ///     .message(MessageType::new("Order").promote("Shop", "@shop"));
    /// let router = sortyard::Router::new(app)?;
    ///
    /// let order = router.new_message("<Order shop='Oslo'/>").build()?;
    /// let batch = router.wrap("Batch", [&order, &order])?;
    /// assert_eq!(
    ///     &*batch.body().bytes()?,
    ///     b"<Batch><Head><Shop>Oslo</Shop></Head><Orders><Order shop='Oslo'/><Order shop='Oslo'/></Orders></Batch>"
    /// );
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn wrap<'m>(
        &self,
        envelope: &str,
        messages: impl IntoIterator<Item: Borrow<Message<'m>>>,
    ) -> Result<Message<'static>, Error> {
        self.compiled()
            .sending(|sender| sender.wrap((sender.find)(envelope)?, messages))
    }
}

impl Compiled {
    /// Runs `job` with this app's way out.
    pub(crate) fn sending<T>(&self, job: impl FnOnce(&Sender<'_>) -> T) -> T {
        let find = |name: &str| {
            let found = find_type(&self.app, &self.catalog, &name.into());
            found.map_err(|problem| Error::new(ErrorKind::UnknownType, problem.message))
        };
        job(&Sender {
            catalog: &self.catalog,
            outgoing: &self.outlets.outgoing,
            limits: self.app.limits,
            find: &find,
        })
    }
}
