//! Failed-message routing: what fails is published with an error report instead of being suspended.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use uuid::Uuid;

use super::Compiled;
use crate::context::{Context, Message, PropertyId, Role, system};
use crate::{Error, ErrorKind};

/// The code that BizTalk gives a failure on a receive port, and that real bindings filter on.
const RECEIVE_FAILURE: &str = "0xc0c01657";

/// The properties of a receive port's report that copy one of the message's own.
const RECEIVE_COPIES: [(PropertyId, PropertyId); 3] = [
    (system::MESSAGE_TYPE, system::ERROR_MESSAGE_TYPE),
    (system::RECEIVE_PORT_NAME, system::ERROR_RECEIVE_PORT_NAME),
    (
        system::INBOUND_TRANSPORT_LOCATION,
        system::ERROR_INBOUND_TRANSPORT_LOCATION,
    ),
];

pub(crate) fn no_subscriber() -> Error {
    Error::new(
        ErrorKind::NoSubscriber,
        "no subscription matches the message",
    )
}

impl Compiled {
    /// The failed message for one that was published and then found no taker, if the receive port
    /// that it came straight from publishes those.
    pub(crate) fn failed_message(
        &self,
        message: &Message<'_>,
        error: &Error,
    ) -> Option<Message<'static>> {
        let mut promoted = message.context().promoted();
        let (_, port) = promoted.find(|&(id, _)| id == system::RECEIVE_PORT_NAME)?;
        let inlet = self.inlets.find(port.as_str(), None).ok()?;
        self.inlets.all[inlet].route_failed.then(|| {
            let mut context = message.context().to_static();
            report_receive_failure(&mut context, message.id(), error);
            let (body, parts) = (message.body().to_static(), message.attached().clone());
            Message::with_parts(message.id(), context, body, parts)
        })
    }
}

/// Turns the context of the message `id`, which failed on a receive port, into its failed message's.
pub(crate) fn report_receive_failure(context: &mut Context<'_>, id: Uuid, error: &Error) {
    report_failure(context, id, error, RECEIVE_FAILURE);
    for (own, reported) in RECEIVE_COPIES {
        if let Some(value) = context.get(own).map(|value| value.to_string()) {
            context.set(reported, Role::Promoted, (&value).into());
        }
    }
    if let Some(adapter) = context
        .get(system::INBOUND_TRANSPORT_TYPE)
        .map(|value| value.to_string())
    {
        context.set(
            system::ERROR_FAILURE_ADAPTER,
            Role::Written,
            (&adapter).into(),
        );
    }
}

/// What every report has. Earlier promotions become written, so that only the report routes.
pub(crate) fn report_failure(context: &mut Context<'_>, id: Uuid, error: &Error, code: &str) {
    context.unpromote_all();
    context.set(system::ERROR_TYPE, Role::Promoted, "FailedMessage".into());
    context.set(system::ERROR_FAILURE_CODE, Role::Promoted, code.into());
    context.set(system::ERROR_FAILURE_CATEGORY, Role::Promoted, 0.into());
    context.set(
        system::ERROR_DESCRIPTION,
        Role::Written,
        (&error.to_string()).into(),
    );
    context.set(
        system::ERROR_FAILURE_TIME,
        Role::Written,
        TimeZone::UTC.to_datetime(Timestamp::now()).into(),
    );
    context.set(
        system::ERROR_FAILURE_MESSAGE_ID,
        Role::Written,
        (&id.to_string()).into(),
    );
    if error.kind() == ErrorKind::NoSubscriber {
        context.set(
            system::ERROR_ROUTING_FAILURE_REPORT_ID,
            Role::Promoted,
            (&id.to_string()).into(),
        );
    }
}
