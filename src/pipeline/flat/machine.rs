//! Takes the steps of a layout's program, and looks ahead where it branches.
//!
//! A choice is made once and never undone. To make it, a record that matches by its tag goes first;
//! then each way is tried on a copy of the state. A trial remembers the states that have failed and
//! stops at [`LOOK_AHEAD`] bytes, so no text can make it take exponential time.

use ahash::AHashSet;

use super::grammar::{Grammar, Part};
use super::text::{Halt, LOOK_AHEAD, Miss, Raw, Text, Why, miss};
use crate::catalog::layout::{Branch, Layout, NodeId, Op, Order};

/// The most steps in one trial.
const FUEL: usize = 4 << 20;

/// All that a parser knows within a document.
#[derive(Debug, Default)]
pub(super) struct State {
    pub place: Place,
    pub registers: Vec<Register>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub step: usize,
    pub at: usize,
    /// The positions that the last positional field left to the next.
    slack: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Register {
    pub count: u64,
    /// The offset in the input at which the latest occurrence ended.
    pub reached: u64,
}

impl State {
    pub fn start(&mut self, layout: &Layout, at: usize) {
        self.place = Place {
            step: 0,
            at,
            slack: 0,
        };
        self.registers.clear();
        self.registers
            .resize(layout.program.registers, Register::default());
    }

    fn copy(&mut self, other: &State, step: usize) {
        self.place = Place {
            step,
            ..other.place
        };
        self.registers.clone_from(&other.registers);
    }
}

/// What a step has met.
pub(super) enum Event {
    Nothing,
    Open(NodeId),
    Close(NodeId),
    Tag(Claim),
    Field(NodeId, Raw, Option<char>),
    Empty(NodeId),
    /// The state stays at the branch until its caller picks a way.
    Branch(usize),
    Done(usize, bool),
    End,
}

/// How strongly the text speaks for one way of reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    Impossible,
    Untagged,
    Tagged { length: usize, closed: bool },
}

impl Claim {
    fn is_tagged(self) -> bool {
        self > Claim::Untagged
    }
}

/// How far a trial must get.
#[derive(Clone, Copy)]
enum Goal {
    /// Through one occurrence at this branch.
    Occurrence(usize),
    /// Beyond the furthest miss so far.
    Further,
    End,
}

/// The memory of one trial or probe.
#[derive(Default)]
struct Scratch {
    state: State,
    /// The ways not yet tried, each with the length of `path` there; their registers are in `saved`.
    pending: Vec<(Place, usize)>,
    saved: Vec<Register>,
    path: Vec<(usize, usize)>,
    visited: AHashSet<u64>,
    ways: Vec<(Claim, usize)>,
}

impl Scratch {
    fn clear(&mut self) {
        self.pending.clear();
        self.saved.clear();
        self.path.clear();
        self.visited.clear();
    }

    fn defer(&mut self, step: usize) {
        self.pending.push((
            Place {
                step,
                ..self.state.place
            },
            self.path.len(),
        ));
        self.saved.extend_from_slice(&self.state.registers);
    }

    fn resume(&mut self) -> Option<()> {
        let (place, path) = self.pending.pop()?;
        self.state.place = place;
        self.path.truncate(path);
        let start = self.saved.len() - self.state.registers.len();
        self.state.registers.copy_from_slice(&self.saved[start..]);
        self.saved.truncate(start);
        Some(())
    }

    fn is_new(&mut self) -> bool {
        let State { place, registers } = &self.state;
        let hasher = self.visited.hasher();
        let start = hasher.hash_one((place.step, place.at, place.slack));
        let key = registers.iter().fold(start, |key, register| {
            hasher.hash_one((key, register.count))
        });
        self.visited.insert(key)
    }
}

/// Memory that is kept from one choice to the next.
#[derive(Default)]
pub(super) struct Spare {
    scratch: Vec<Scratch>,
    /// The ways that a thorough trial found for the branches to come, the next one last.
    pub plan: Vec<usize>,
}

/// Reads one part of a file.
#[derive(Clone, Copy)]
pub(super) struct Machine<'a> {
    pub grammar: &'a Grammar,
    pub layout: &'a Layout,
    pub part: Part,
    pub text: &'a Text<'a>,
    /// Whether this part is itself only being looked ahead to, so that what follows it is not.
    pub ahead: bool,
}

impl<'a> Machine<'a> {
    pub fn new(grammar: &'a Grammar, part: Part, text: &'a Text<'a>) -> Self {
        Machine {
            grammar,
            layout: grammar.layout(part),
            part,
            text,
            ahead: false,
        }
    }

    fn ahead_to(self, part: Part) -> Self {
        Machine {
            ahead: true,
            ..Machine::new(self.grammar, part, self.text)
        }
    }

    /// Takes one step. If it halts, the state is still good for taking it again.
    #[inline(always)]
    pub fn step(self, State { place, registers }: &mut State) -> Result<Event, Halt> {
        let (layout, text, at) = (self.layout, self.text, place.at);
        let mut next = place.step + 1;
        let mut event = Event::Nothing;
        match layout.program.ops[place.step] {
            Op::Open(id) => event = Event::Open(id),
            Op::Close(id) => event = Event::Close(id),
            Op::Empty(id) => event = Event::Empty(id),
            Op::Tag(id) => {
                let Some((end, closed)) = text.tag(at, layout, id)? else {
                    return miss(at, id, Why::Tag);
                };
                place.at = end;
                event = Event::Tag(Claim::Tagged {
                    length: layout.record(id).tag.len(),
                    closed,
                });
            }
            Op::Field(id, escape) => {
                let raw = text.field(at, layout, id, escape)?;
                let no_line =
                    at == text.bytes.len() && matches!(text.bytes, [] | [.., b'\r' | b'\n']);
                if no_line && layout.root().order == Order::Postfix {
                    return miss(at, id, Why::Absent);
                }
                place.at = raw.end;
                event = Event::Field(id, raw, escape);
            }
            Op::Column {
                field,
                first,
                may_be_short,
            } => {
                let mut slack = if first { 0 } else { place.slack };
                let raw = text.column(at, layout, field, &mut slack, may_be_short)?;
                if raw.end == at && !self.may_be_nothing(field) {
                    return miss(at, field, Why::Narrow(0));
                }
                (place.at, place.slack) = (raw.end, slack);
                event = Event::Field(field, raw, None);
            }
            Op::Before(id, ref delimiter) | Op::After(id, ref delimiter) => {
                let last_line = || {
                    delimiter.pattern.iter().all(|byte| b"\r\n".contains(byte))
                        && matches!(layout.program.ops[place.step], Op::After(..))
                };
                match text.delimiter(at, delimiter)? {
                    Some(end) => place.at = end,
                    None if last_line() && text.is_end(at)? => {}
                    None => return miss(at, id, Why::Delimiter(place.step)),
                }
            }
            Op::Blanks => {
                if let Some(end) = text.blank_line(at)? {
                    (place.at, next) = (end, place.step);
                }
            }
            Op::Branch(index) => return Ok(Event::Branch(index)),
            Op::Done { branch, open_ended } => {
                let Branch {
                    count,
                    occurs,
                    exit,
                    ..
                } = layout.program.branches[branch];
                if let Some(register) = count.map(|count| &mut registers[count]) {
                    let reached = text.base + at as u64;
                    // An occurrence with no text could be repeated for ever.
                    if register.count > 0 && register.reached == reached {
                        next = exit;
                    }
                    let enough = if occurs.max == u64::MAX {
                        occurs.min.max(1)
                    } else {
                        occurs.max
                    };
                    *register = Register {
                        count: enough.min(register.count + 1),
                        reached,
                    };
                }
                event = Event::Done(branch, open_ended);
            }
            Op::Set(register, count) => registers[register].count = count,
            Op::Jump(to) => next = to,
            Op::JumpIfSet(register, to) if registers[register].count > 0 => next = to,
            Op::JumpIfUnset(register, to) if registers[register].count == 0 => next = to,
            Op::JumpIfSet(..) | Op::JumpIfUnset(..) => {}
            Op::End => return Ok(Event::End),
        }
        place.step = next;
        Ok(event)
    }

    /// A positional field with no text at all is absent, if it can be, and begins no record.
    fn may_be_nothing(self, id: NodeId) -> bool {
        let layout = self.layout;
        let optional = layout[id].occurs.min == 0 && layout.options.early_end_optional;
        !optional && !layout[id].occurs.repeats() && layout[id].parent != Some(id - 1)
    }

    /// Where the next part can begin, if this one can end at `at`.
    pub fn past_separator(self, at: usize) -> Result<usize, Halt> {
        let (layout, text) = (self.layout, self.text);
        let surplus = miss(at, Layout::ROOT, Why::Surplus);
        if text.exact || self.part == Part::Trailer {
            return if text.is_over(at)? { Ok(at) } else { surplus };
        }
        let Some(separator) = &layout.separator else {
            return Ok(at);
        };
        if let Some(end) = text.delimiter(at, separator)? {
            return Ok(end);
        }
        if text.is_over(at)? {
            return Ok(at);
        }
        // Records of fixed width may follow each other directly, but a line that is too long is not two.
        if !layout.root().positional {
            return surplus;
        }
        let (width, stops) = (
            layout.least_width(Layout::ROOT),
            &layout.stops[Layout::ROOT],
        );
        let (end, left) = text.advance(at, width.min(LOOK_AHEAD), layout, stops, &mut false)?;
        if left > 0 && text.line_end(end)?.is_some() {
            return surplus;
        }
        Ok(at)
    }

    /// The step at which to go on from a branch.
    pub fn choose(self, state: &State, index: usize, spare: &mut Spare) -> Result<usize, Halt> {
        lend(spare, |scratch, spare| {
            self.rank(state, index, &mut scratch.ways, spare)?;
            if let [(_, only)] = scratch.ways[..] {
                return Ok(only);
            }
            if let Some(planned) = spare.plan.pop() {
                return Ok(planned);
            }
            let branch = &self.layout.program.branches[index];
            let thorough = self.layout.options.thorough && !self.is_row(index);
            let mut furthest = None;
            for way in 0..scratch.ways.len() {
                let step = scratch.ways[way].1;
                let goal = match step == branch.exit {
                    _ if thorough => Goal::End,
                    true => Goal::Further,
                    false => Goal::Occurrence(index),
                };
                let passed = lend(spare, |trial, spare| {
                    trial.state.copy(state, step);
                    let passed = self.trial(trial, goal, &mut furthest, spare)?;
                    if passed && thorough {
                        // Choices near the horizon were made with little foresight.
                        let sure = trial
                            .path
                            .iter()
                            .rev()
                            .filter(|(at, _)| at - state.place.at < LOOK_AHEAD / 2);
                        spare.plan.extend(sure.map(|&(_, step)| step));
                    }
                    Ok(passed)
                })?;
                if passed {
                    return Ok(step);
                }
            }
            Err(Halt::Miss(furthest.unwrap_or(Miss {
                at: state.place.at,
                node: branch.node,
                why: Why::Surplus,
            })))
        })
    }

    /// The lines that end a document are taken greedily, as the vectors take them.
    fn is_row(self, branch: usize) -> bool {
        self.layout
            .row
            .as_ref()
            .is_some_and(|row| row.branch == Some(branch))
    }

    /// The ways that a branch's count allows.
    fn open_ways(
        self,
        state: &State,
        branch: &'a Branch,
    ) -> Result<impl DoubleEndedIterator<Item = usize> + use<'a>, Halt> {
        let count = branch.count.map_or(0, |count| state.registers[count].count);
        let may_leave = count >= branch.occurs.min;
        let ways = match count {
            _ if count >= branch.occurs.max => 0,
            _ if may_leave && branch.of_lines && self.text.is_over(state.place.at)? => 0,
            0 => branch.ways.len(),
            _ => 1,
        };
        Ok(branch.ways[..ways]
            .iter()
            .copied()
            .chain(may_leave.then_some(branch.exit)))
    }

    /// Lists the ways worth trying, the best first. There is at least one.
    fn rank(
        self,
        state: &State,
        index: usize,
        ways: &mut Vec<(Claim, usize)>,
        spare: &mut Spare,
    ) -> Result<(), Halt> {
        let branch = &self.layout.program.branches[index];
        ways.clear();
        ways.extend(
            self.open_ways(state, branch)?
                .map(|step| (Claim::Untagged, step)),
        );
        let outranked = branch.end_ahead && self.grammar.outranks && !self.ahead;
        if ways.len() == 1 || !(branch.tag_ahead || outranked) {
            return Ok(());
        }
        let mut best = Claim::Impossible;
        for (claim, step) in ways.iter_mut() {
            if *step == branch.exit && best == Claim::Impossible {
                best = *claim;
                break;
            }
            *claim = lend(spare, |probe, spare| {
                probe.state.copy(state, *step);
                self.probe(probe, spare)
            })?;
            best = best.max(*claim);
        }
        ways.retain(|&(claim, _)| claim == best || claim.is_tagged());
        ways.sort_unstable_by_key(|&(claim, step)| (std::cmp::Reverse(claim), step));
        Ok(())
    }

    /// The best claim among the tags and fields that could be read next.
    fn probe(self, scratch: &mut Scratch, spare: &mut Spare) -> Result<Claim, Halt> {
        let (mut best, start) = (Claim::Impossible, scratch.state.place.at);
        let mut branches = 0;
        loop {
            let at = scratch.state.place.at;
            let claim = match &self.layout.program.ops[scratch.state.place.step] {
                Op::Field(..) | Op::Column { .. } => Claim::Untagged,
                _ if at - start > LOOK_AHEAD => Claim::Untagged,
                _ => match self.step(&mut scratch.state) {
                    Err(Halt::Short) => return Err(Halt::Short),
                    Err(Halt::Miss(_)) => Claim::Impossible,
                    Ok(Event::Tag(claim)) => claim,
                    Ok(Event::End) => self.next_claim(at, spare)?,
                    Ok(Event::Branch(index)) => {
                        branches += 1;
                        if branches > FUEL {
                            return miss(start, Layout::ROOT, Why::Ambiguous);
                        }
                        // Remembering costs more than it saves until there is much to remember.
                        if branches < 8 || scratch.is_new() {
                            let ways = self
                                .open_ways(&scratch.state, &self.layout.program.branches[index])?;
                            ways.for_each(|step| scratch.defer(step));
                        }
                        Claim::Impossible
                    }
                    Ok(_) => continue,
                },
            };
            best = best.max(claim);
            if scratch.resume().is_none() {
                return Ok(best);
            }
        }
    }

    /// Whether some way on from the scratch's state reaches `goal`.
    fn trial(
        self,
        scratch: &mut Scratch,
        goal: Goal,
        furthest: &mut Option<Miss>,
        spare: &mut Spare,
    ) -> Result<bool, Halt> {
        let start = scratch.state.place.at;
        let horizon = match (goal, *furthest) {
            (Goal::Further, miss) => miss.map_or(start, |miss| miss.at),
            _ => start + LOOK_AHEAD,
        };
        let mut has_failed = false;
        for _ in 0..FUEL {
            let at = scratch.state.place.at;
            if at > horizon {
                return Ok(true);
            }
            let failure = match self.step(&mut scratch.state) {
                Err(Halt::Short) => return Err(Halt::Short),
                Err(Halt::Miss(miss)) => Some(miss),
                Ok(Event::Done(index, open_ended)) => {
                    let node = self.layout.program.branches[index].node;
                    let at_goal = match goal {
                        Goal::Occurrence(wanted) => wanted == index,
                        Goal::Further => false,
                        Goal::End => self.is_row(index) && !self.ahead,
                    };
                    if open_ended && !self.text.ends(at, &self.layout.stops[node])? {
                        Some(Miss {
                            at,
                            node,
                            why: Why::Surplus,
                        })
                    } else if at_goal {
                        return Ok(true);
                    } else {
                        continue;
                    }
                }
                Ok(Event::End) => match self.past_separator(at) {
                    Ok(next) if self.may_end(next, *furthest, spare)? => return Ok(true),
                    Ok(_) => None,
                    Err(Halt::Miss(miss)) => Some(miss),
                    Err(Halt::Short) => return Err(Halt::Short),
                },
                Ok(Event::Branch(_)) if has_failed && !scratch.is_new() => None,
                Ok(Event::Branch(index)) => {
                    self.rank(&scratch.state, index, &mut scratch.ways, spare)?;
                    if scratch.ways.len() > 1 {
                        scratch.path.push((at, scratch.ways[0].1));
                    }
                    for way in (1..scratch.ways.len()).rev() {
                        scratch.defer(scratch.ways[way].1);
                    }
                    scratch.state.place.step = scratch.ways[0].1;
                    continue;
                }
                Ok(_) => continue,
            };
            if failure.map(|miss| miss.at) > furthest.map(|miss| miss.at) {
                *furthest = failure;
            }
            has_failed = true;
            if scratch.resume().is_none() {
                return Ok(false);
            }
            let step = scratch.state.place.step;
            scratch.path.last_mut().expect("a way was deferred here").1 = step;
        }
        miss(start, Layout::ROOT, Why::Ambiguous)
    }

    /// A document may not end just because its next record is broken, or it would be delivered cut
    /// short. So if a record has missed at `next` or later, something else must be able to begin there.
    fn may_end(self, next: usize, furthest: Option<Miss>, spare: &mut Spare) -> Result<bool, Halt> {
        if self.ahead || self.part != Part::Document || furthest.is_none_or(|miss| miss.at < next) {
            return Ok(true);
        }
        Ok(self.text.is_over(next)?
            || self.is_trailer(next, true, spare)?
            || self.is_document(next, spare)?)
    }

    /// The claim of whatever follows, if this part ends at `at`.
    fn next_claim(self, at: usize, spare: &mut Spare) -> Result<Claim, Halt> {
        let next = match self.past_separator(at) {
            Err(Halt::Miss(_)) => return Ok(Claim::Impossible),
            next => next?,
        };
        if self.ahead || !self.grammar.outranks || self.text.is_over(next)? {
            return Ok(Claim::Untagged);
        }
        if self.is_trailer(next, false, spare)? {
            return Ok(match self.first_claim(Part::Trailer, next, spare)? {
                Claim::Untagged => Claim::Tagged {
                    length: 0,
                    closed: false,
                },
                claim => claim,
            });
        }
        Ok(self
            .first_claim(Part::Document, next, spare)?
            .max(Claim::Untagged))
    }

    fn first_claim(self, part: Part, at: usize, spare: &mut Spare) -> Result<Claim, Halt> {
        let machine = self.ahead_to(part);
        if !machine.layout.program.tag_first {
            return Ok(Claim::Untagged);
        }
        lend(spare, |probe, spare| {
            probe.state.start(machine.layout, at);
            machine.probe(probe, spare)
        })
    }

    /// Whether `part` can be read at `at`, and is more than nothing.
    fn fits(self, part: Part, at: usize, spare: &mut Spare) -> Result<bool, Halt> {
        let machine = self.ahead_to(part);
        lend(spare, |trial, spare| {
            trial.state.start(machine.layout, at);
            match machine.trial(trial, Goal::End, &mut None, spare) {
                Err(Halt::Miss(_)) => Ok(false),
                passed => Ok(passed? && trial.state.place.at > at),
            }
        })
    }

    /// Whether a document begins at `at`.
    pub fn is_document(self, at: usize, spare: &mut Spare) -> Result<bool, Halt> {
        match self.first_claim(Part::Document, at, spare)? {
            Claim::Untagged => self.fits(Part::Document, at, spare),
            claim => Ok(claim.is_tagged()),
        }
    }

    /// Whether the trailer begins at `at`. As a `last_resort`, it may be that only because nothing else does.
    pub fn is_trailer(self, at: usize, last_resort: bool, spare: &mut Spare) -> Result<bool, Halt> {
        if self.grammar.trailer.is_none() {
            return Ok(false);
        }
        let (trailer, document) = (
            self.first_claim(Part::Trailer, at, spare)?,
            self.first_claim(Part::Document, at, spare)?,
        );
        Ok(match trailer {
            Claim::Impossible => false,
            _ if document > trailer => false,
            Claim::Tagged { closed, .. }
                if document < trailer && (closed || document == Claim::Impossible) =>
            {
                true
            }
            Claim::Untagged if !self.grammar.trailer_first => {
                last_resort
                    && self.fits(Part::Trailer, at, spare)?
                    && !self.fits(Part::Document, at, spare)?
            }
            _ => self.fits(Part::Trailer, at, spare)?,
        })
    }
}

/// Runs `work` with a clean scratch of its own.
#[inline]
fn lend<T>(spare: &mut Spare, work: impl FnOnce(&mut Scratch, &mut Spare) -> T) -> T {
    let mut scratch = spare.scratch.pop().unwrap_or_default();
    scratch.clear();
    let result = work(&mut scratch, spare);
    spare.scratch.push(scratch);
    result
}
