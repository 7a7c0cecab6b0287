//! The messages that a step sends, and what sets do to them.

use uuid::Uuid;

use super::Step;
use super::correlation::derive_id;
use super::step::mistake;
use crate::context::{Context, PropertyId, Role, Value, suggestion, system};
use crate::filter::quote_value;
use crate::router::Compiled;
use crate::{Error, ErrorKind, Message};

/// A message that a step will send, and the context that it will have.
pub(super) struct Draft {
    message: Message<'static>,
    context: Context<'static>,
    handed_to: Option<String>,
}

/// A message that has just been [sent](Step::send). A mistake here fails the step.
#[derive(Debug)]
pub struct Sending<'s, 'a>(&'s mut Step<'a>);

impl<'s, 'a> Sending<'s, 'a> {
    pub(super) fn new(step: &'s mut Step<'a>, message: &Message<'_>) -> Self {
        match message.to_schema(step.schema()) {
            Ok(message) => {
                let mut context = message.context().to_static();
                let is_received = step.received.is_some_and(|(it, _)| it.id() == message.id());
                let is_routed = context.is_promoted(system::INTERCHANGE_SEQUENCE_NUMBER)
                    || [system::SENDER, system::HANDED_TO]
                        .iter()
                        .any(|&mark| context.is_promoted(mark));
                if is_received || is_routed {
                    keep_own_promotions(step.app, message.message_type(), &mut context);
                }
                step.drafts.push(Draft {
                    message: message.to_static(),
                    context,
                    handed_to: None,
                });
            }
            Err(error) => drop(step.mistake.get_or_insert(error.into())),
        }
        Sending(step)
    }

    /// Initialises `set` from the message, and promotes the set's properties on it.
    pub fn initialising(self, set: &str) -> Self {
        self.edit(|step, draft| {
            step.initialise(step.find_set(set)?, &draft.context)?;
            follow(step, set, &mut draft.context)
        })
    }

    /// Promotes the properties of `set` on the message. Values that it lacks are filled in, and
    /// one that disagrees fails the step.
    pub fn following(self, set: &str) -> Self {
        self.edit(|step, draft| follow(step, set, &mut draft.context))
    }

    /// Sends it to the named send port, besides whatever subscribes to it.
    pub fn to(self, port: &str) -> Self {
        self.edit(|step, draft| {
            if step.app.send_port(port).is_none() {
                let ports = step.app.app.send_ports.iter();
                let hint = suggestion(port, ports.map(|port| port.name.as_str()));
                return Err(mistake(format!("there is no send port {port}{hint}")));
            }
            (draft.context).set(system::SP_TRANSPORT_ID, Role::Promoted, port.into());
            Ok(())
        })
    }

    /// Starts an instance of `orchestration` with it, through a
    /// [`Receive::handed`](super::Receive::handed), and hands over the sets that it follows: that
    /// receive initialises its own from them.
    ///
    /// Its properties all become written, so that it does not route by content. It is published
    /// before the step's other messages, so the new instance is there for any reply to those.
    pub fn handing_to(self, orchestration: &str) -> Self {
        self.edit(|_, draft| {
            draft.handed_to = Some(orchestration.into());
            Ok(())
        })
    }

    fn edit(self, edit: impl FnOnce(&mut Step<'a>, &mut Draft) -> Result<(), Error>) -> Self {
        if self.0.mistake.is_none()
            && let Some(mut draft) = self.0.drafts.pop()
        {
            self.0.mistake = edit(self.0, &mut draft).err();
            self.0.drafts.push(draft);
        }
        self
    }
}

/// Demotes what a message owes to its earlier journey, such as its port, which would otherwise
/// bring it back to the same subscribers.
fn keep_own_promotions(app: &Compiled, message_type: Option<&str>, context: &mut Context<'_>) {
    let types = message_type.map_or(&[][..], |name| app.catalog.named(name.as_bytes()));
    let is_own = |id: PropertyId| {
        let mut types = types.iter().map(|&id| &app.catalog[id]);
        id == system::MESSAGE_TYPE
            || types.any(|it| (it.bindings[..it.read].iter()).any(|it| it.property() == Some(id)))
    };
    for slot in context.slots.to_mut() {
        if slot.role == Role::Promoted && !is_own(PropertyId(slot.id)) {
            slot.role = Role::Written;
        }
    }
}

fn follow(step: &Step<'_>, name: &str, context: &mut Context<'_>) -> Result<(), Error> {
    let set = &step.plan.sets[step.find_set(name)?];
    let uninitialised = || {
        mistake(format!(
            "a send follows the set `{name}` before it is initialised"
        ))
    };
    let values = step.set(name).ok_or_else(uninitialised)?;
    for &(id, _) in &set.properties {
        let key = step.schema().key(id);
        let value = step.set_value(values, id).ok_or_else(|| {
            mistake(format!(
                "the set `{name}` has {values}, and no value that fits {key} as the app now declares it"
            ))
        })?;
        // An empty element is a place for the value, which a send port will demote into it.
        if let Some(own) = context.get(id).filter(|&own| own != Value::String(""))
            && own != value
        {
            let (own, value) = (quote_value(own), quote_value(value));
            let text = format!(
                "a send follows the set `{name}`, where {key} is {value}, but its message has {own}"
            );
            return Err(Error::new(ErrorKind::BadValue, text));
        }
        context.promote(id, value)?;
    }
    Ok(())
}

/// The messages that the instance `sender` of `orchestration` sends in the step for `cause`.
pub(super) fn finish(
    mut drafts: Vec<Draft>,
    orchestration: &str,
    (sender, cause): (Uuid, Uuid),
    hops: u32,
) -> Vec<Message<'static>> {
    drafts.sort_by_key(|draft| draft.handed_to.is_none());
    let finish = |(number, draft): (u64, Draft)| {
        let Draft {
            message,
            mut context,
            handed_to,
        } = draft;
        match &handed_to {
            Some(other) => {
                context.unpromote_all();
                context.set(system::HANDED_TO, Role::Promoted, other.into());
            }
            None => (context.slots.to_mut()).retain(|it| it.property() != Some(system::HANDED_TO)),
        }
        let role = handed_to.map_or(Role::Promoted, |_| Role::Written);
        context.set(system::SENDER, role, orchestration.into());
        context.set(system::HOPS, Role::Written, hops.into());
        let id = derive_id(&[sender.as_bytes(), cause.as_bytes(), &number.to_le_bytes()]);
        let (body, parts) = (message.body().clone(), message.attached().clone());
        Message::with_parts(id, context, body, parts)
    };
    (0..).zip(drafts).map(finish).collect()
}
