//! A layout as a list of steps, so that a parser's whole state is a step, a place and a few counts.

use super::{Delimiter, Kind, Layout, NodeId, Occurs, Order, Record};

#[derive(Clone, Debug)]
pub(crate) enum Op {
    Open(NodeId),
    Close(NodeId),
    /// A record's tag.
    Tag(NodeId),
    /// A delimited field, and the character that escapes its delimiters.
    Field(NodeId, Option<char>),
    /// A positional field.
    Column {
        field: NodeId,
        /// Whether it is the first of its line, which inherits no part of a split character.
        first: bool,
        may_be_short: bool,
    },
    /// A field whose delimiter was left out because it is empty.
    Empty(NodeId),
    /// The delimiter that leads to a node.
    Before(NodeId, Delimiter),
    /// The delimiter that ends a node.
    After(NodeId, Delimiter),
    /// Skips empty lines.
    Blanks,
    /// Takes one of the ways of this entry in [`Program::branches`].
    Branch(usize),
    /// One occurrence of a branch's node is complete.
    Done {
        branch: usize,
        /// Whether that is certain only if one of the node's stops comes next.
        open_ended: bool,
    },
    Set(usize, u64),
    Jump(usize),
    JumpIfSet(usize, usize),
    JumpIfUnset(usize, usize),
    End,
}

/// A place where the text decides how to go on.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub node: NodeId,
    pub occurs: Occurs,
    /// The steps at which an occurrence can begin, in order of preference. An occurrence
    /// that follows another can begin only at the first.
    pub ways: Vec<usize>,
    /// The step to which each occurrence comes back.
    pub top: usize,
    /// The step after the last occurrence.
    pub exit: usize,
    /// The register that counts the occurrences of a node that repeats.
    pub count: Option<usize>,
    /// Whether blank lines at the end of the file would pass for occurrences.
    pub of_lines: bool,
    /// Whether a tag can be the next thing read.
    pub tag_ahead: bool,
    /// Whether the document can end with nothing more read.
    pub end_ahead: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub ops: Vec<Op>,
    pub branches: Vec<Branch>,
    pub registers: usize,
    /// Whether a document can begin with a tag.
    pub tag_first: bool,
}

impl Program {
    pub(super) fn new(layout: &Layout) -> Program {
        let mut compiler = Compiler {
            layout,
            program: Program::default(),
            first_column: true,
        };
        compiler.element(Layout::ROOT, true);
        compiler.push(Op::End);
        let mut program = compiler.program;
        let tags = program.leads_to(|op| matches!(op, Op::Tag(_)));
        let ends = program.leads_to(|op| matches!(op, Op::End));
        for (step, op) in program.ops.iter().enumerate() {
            if let Op::Branch(index) = *op {
                program.branches[index].tag_ahead = tags[step];
                program.branches[index].end_ahead = ends[step];
            }
        }
        program.tag_first = tags[0];
        program
    }

    /// For each step, whether a `goal` can be reached from it without reading a field or a tag.
    fn leads_to(&self, goal: impl Fn(&Op) -> bool) -> Vec<bool> {
        let mut leads = vec![false; self.ops.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (step, op) in self.ops.iter().enumerate().rev() {
                let now = goal(op)
                    || match *op {
                        Op::Tag(_) | Op::Field(..) | Op::Column { .. } | Op::End => false,
                        Op::Jump(to) => leads[to],
                        Op::JumpIfSet(_, to) | Op::JumpIfUnset(_, to) => {
                            leads[to] || leads[step + 1]
                        }
                        Op::Branch(index) => {
                            let Branch {
                                ways, exit, occurs, ..
                            } = &self.branches[index];
                            ways.iter().any(|&way| leads[way])
                                || (*occurs != Occurs::ONCE && leads[*exit])
                        }
                        _ => leads[step + 1],
                    };
                changed |= now != std::mem::replace(&mut leads[step], now);
            }
        }
        leads
    }
}

struct Compiler<'l> {
    layout: &'l Layout,
    program: Program,
    first_column: bool,
}

/// The record whose children are being compiled.
struct Scope<'l> {
    record: &'l Record,
    delimiter: Option<&'l Delimiter>,
    /// In an infix record, whether a child has been read, so that the next needs a delimiter.
    begun: Begun,
    skips_blanks: bool,
}

impl Scope<'_> {
    fn is_open_ended(&self) -> bool {
        self.delimiter.is_some() && self.record.order != Order::Postfix
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Begun {
    No,
    Yes,
    /// This register knows.
    Maybe(usize),
}

impl Compiler<'_> {
    fn push(&mut self, op: Op) -> usize {
        self.program.ops.push(op);
        self.here() - 1
    }

    fn here(&self) -> usize {
        self.program.ops.len()
    }

    fn register(&mut self) -> usize {
        self.program.registers += 1;
        self.program.registers - 1
    }

    /// Points the jump at `step` to the next step.
    fn land(&mut self, step: usize) {
        let here = self.here();
        if let Op::Jump(to) | Op::JumpIfSet(_, to) | Op::JumpIfUnset(_, to) =
            &mut self.program.ops[step]
        {
            *to = here;
        }
    }

    /// `last` says that the positional record around it could end after it.
    fn element(&mut self, id: NodeId, last: bool) {
        let layout = self.layout;
        let owner = layout.record(layout.owner(id));
        let Some(record) = layout[id].record() else {
            let op = if owner.positional {
                let first = std::mem::take(&mut self.first_column);
                Op::Column {
                    field: id,
                    first,
                    may_be_short: last && layout.options.early_end,
                }
            } else {
                Op::Field(id, owner.escape)
            };
            self.push(op);
            return;
        };
        self.first_column |= !owner.positional;
        if !record.tag.is_empty() {
            self.push(Op::Tag(id));
        }
        self.push(Op::Open(id));
        let delimiter = record.delimiter.as_ref().filter(|_| !record.positional);
        let plain_start = layout[id]
            .children
            .first()
            .is_none_or(|&first| !layout[first].is_group() && self.occurs(first) == Occurs::ONCE);
        let register = (delimiter.is_some() && record.order == Order::Infix && !plain_start)
            .then(|| self.register());
        let mut scope = Scope {
            record,
            delimiter,
            begun: register.map_or(Begun::No, Begun::Maybe),
            skips_blanks: record.holds_lines()
                && !layout[id]
                    .children
                    .iter()
                    .any(|&child| layout.can_be_blank(child)),
        };
        self.sequence(id, &mut scope, last || !owner.positional);
        if let Some(register) = register {
            self.push(Op::Set(register, 0));
        }
        self.push(Op::Close(id));
    }

    fn sequence(&mut self, id: NodeId, scope: &mut Scope, last: bool) {
        let children = &self.layout[id].children;
        let required = children
            .iter()
            .rposition(|&child| self.occurs(child).min > 0);
        for (index, &child) in children.iter().enumerate() {
            self.particle(child, scope, last && Some(index) >= required);
        }
    }

    /// How often `id` may be read, which the schema's options can make differ from what it declares.
    fn occurs(&self, id: NodeId) -> Occurs {
        let layout = self.layout;
        let (node, owner) = (&layout[id], layout.record(layout.owner(id)));
        let siblings = &layout[node.parent.unwrap_or(Layout::ROOT)].children;
        if owner.positional {
            let may_be_missing = layout.options.early_end && layout.options.early_end_optional;
            let is_column = node.field().is_some() && !node.occurs.repeats();
            return if is_column && !may_be_missing {
                Occurs::ONCE
            } else {
                node.occurs
            };
        }
        let in_line = node.parent == Some(layout.owner(id))
            && siblings[0] != id
            && layout.keeps_its_place(id);
        let may_be_dropped = owner.drops_inner || owner.drops_trailing;
        // A greedy parser gives the text to optional fields, even if a last record then has none.
        let may_starve = !layout.options.thorough
            && node.record().is_some()
            && matches!(siblings[..], [.., before, last] if last == id
                && layout[before].field().is_some()
                && layout[before].occurs.min == 0);
        match in_line && (may_be_dropped || may_starve) {
            true => Occurs {
                min: 0,
                ..node.occurs
            },
            false => node.occurs,
        }
    }

    fn particle(&mut self, id: NodeId, scope: &mut Scope, last: bool) {
        let layout = self.layout;
        let (node, occurs) = (&layout[id], self.occurs(id));
        let top = self.here();
        if scope.skips_blanks && scope.record.order == Order::Postfix {
            self.push(Op::Blanks);
        }
        if occurs == Occurs::ONCE {
            return self.occurrence(id, scope, None, last);
        }
        let count = occurs.repeats().then(|| self.register());
        let repeating = scope.record.repeating.as_ref().filter(|_| !node.is_group());
        let run = count.zip(repeating);
        let begun = scope.begun;
        let index = self.branch(id, occurs, count, scope);
        self.program.branches[index].top = top;
        let mut leaving = Vec::new();

        self.way(index);
        self.occurrence(id, scope, run, last);
        self.push(Op::Done {
            branch: index,
            open_ended: scope.is_open_ended() || run.is_some(),
        });
        let again = self.push(Op::Jump(top));
        if count.is_none() {
            leaving.push(again);
        }
        if occurs.min == 0
            && node.record().is_some()
            && !scope.record.positional
            && layout.keeps_its_place(id)
        {
            self.way(index);
            scope.begun = begun;
            // An absent record may have left its delimiter behind.
            self.lead(id, scope);
            self.push(Op::Done {
                branch: index,
                open_ended: true,
            });
            self.end(id, scope);
            leaving.push(self.push(Op::Jump(0)));
        }

        self.program.branches[index].exit = self.here();
        if node.occurs == Occurs::ONCE && node.field().is_some() {
            self.push(Op::Empty(id));
        }
        if let (Some((count, _)), Some(delimiter), Order::Postfix) =
            (run, scope.delimiter, scope.record.order)
        {
            leaving.push(self.push(Op::JumpIfUnset(count, 0)));
            self.push(Op::After(id, delimiter.clone()));
        }
        leaving.into_iter().for_each(|jump| self.land(jump));
        if let Some(count) = count {
            self.push(Op::Set(count, 0));
        }
        if occurs.min == 0 {
            scope.begun = begun;
        }
    }

    fn branch(
        &mut self,
        node: NodeId,
        occurs: Occurs,
        count: Option<usize>,
        scope: &Scope,
    ) -> usize {
        let in_run = count.is_some() && scope.record.repeating.is_some();
        self.program.branches.push(Branch {
            node,
            occurs,
            ways: Vec::new(),
            top: 0,
            exit: 0,
            count,
            of_lines: scope.record.holds_lines()
                || (in_run
                    && scope
                        .record
                        .repeating
                        .as_ref()
                        .is_some_and(Delimiter::is_line_end)),
            tag_ahead: false,
            end_ahead: false,
        });
        let index = self.program.branches.len() - 1;
        self.push(Op::Branch(index));
        index
    }

    fn way(&mut self, branch: usize) {
        let here = self.here();
        self.program.branches[branch].ways.push(here);
    }

    /// `run` has the count and the delimiter of occurrences that share one place in their record.
    fn occurrence(
        &mut self,
        id: NodeId,
        scope: &mut Scope,
        run: Option<(usize, &Delimiter)>,
        last: bool,
    ) {
        match (&self.layout[id].kind, run) {
            (Kind::Sequence, _) => self.sequence(id, scope, last),
            (Kind::Choice, _) => self.choice(id, scope, last),
            (_, None) => {
                self.lead(id, scope);
                self.element(id, last);
                self.end(id, scope);
            }
            (_, Some((count, repeating))) => {
                let later = self.push(Op::JumpIfSet(count, 0));
                self.lead(id, scope);
                let first = self.push(Op::Jump(0));
                self.land(later);
                self.push(Op::Before(id, repeating.clone()));
                self.land(first);
                self.element(id, last);
            }
        }
    }

    fn choice(&mut self, id: NodeId, scope: &mut Scope, last: bool) {
        let index = self.branch(id, Occurs::ONCE, None, scope);
        let (begun, mut all_begin) = (scope.begun, true);
        let mut leaving = Vec::new();
        for &child in &self.layout[id].children {
            self.way(index);
            scope.begun = begun;
            self.particle(child, scope, last);
            all_begin &= scope.begun == Begun::Yes;
            self.push(Op::Done {
                branch: index,
                open_ended: scope.is_open_ended(),
            });
            leaving.push(self.push(Op::Jump(0)));
        }
        leaving.into_iter().for_each(|jump| self.land(jump));
        self.program.branches[index].exit = self.here();
        scope.begun = if all_begin { Begun::Yes } else { begun };
    }

    fn lead(&mut self, id: NodeId, scope: &mut Scope) {
        let (Some(delimiter), Order::Prefix | Order::Infix) = (scope.delimiter, scope.record.order)
        else {
            return;
        };
        let before = Op::Before(id, delimiter.clone());
        match std::mem::replace(&mut scope.begun, Begun::Yes) {
            Begun::No if scope.record.order == Order::Infix => return,
            Begun::No | Begun::Yes => drop(self.push(before)),
            Begun::Maybe(register) => {
                let first = self.push(Op::JumpIfUnset(register, 0));
                self.push(before);
                self.land(first);
                self.push(Op::Set(register, 1));
            }
        }
        if scope.skips_blanks {
            self.push(Op::Blanks);
        }
    }

    fn end(&mut self, id: NodeId, scope: &Scope) {
        if let (Some(delimiter), Order::Postfix) = (scope.delimiter, scope.record.order) {
            self.push(Op::After(id, delimiter.clone()));
        }
    }
}
