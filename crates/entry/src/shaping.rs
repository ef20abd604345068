//! From debug types and rules to shapes.

use crate::{
    EntryError, Rules,
    debug::{Debug, DieId, is_pointer, is_record},
    lengths,
    rules::{Length, MAX_LENGTH},
};
use rustc_hash::FxHashMap;
use unmaze_executor::shapes::{
    Condition, Extent, Field, Form, Relation, Shape, ShapeId, Side, Slot, Sort, Tail, Target,
};
use unmaze_ir::{Definition, Linkage, Module, Symbol, SymbolId};

/// Anything larger is taken for bytes of no known length, and a variable keeps its value.
pub const MAX_SIZE: u64 = 1 << 17;
/// Past these, pointers in one shape are just bytes.
const MAX_FIELDS: usize = 1 << 12;
const MAX_NESTING: usize = 32;

/// A part of a record, or an argument.
pub struct Member {
    pub name: String,
    pub ty: Option<DieId>,
    pub at: u32,
    /// The bytes that it touches, if it is a bit-field.
    pub bit_field: Option<u32>,
}

pub struct Shaper<'a> {
    pub debug: &'a Debug,
    pub rules: &'a Rules,
    pub module: &'a mut Module,
    pub shapes: Vec<Shape>,
    pub stubs: Vec<(SymbolId, ShapeId)>,
    known: FxHashMap<(String, Option<DieId>), ShapeId>,
    /// Stubs for pointers to functions, by the type of their result.
    pointed_to: FxHashMap<Option<DieId>, SymbolId>,
    /// Shapes that have an id and no fields yet, each with its type and a typedef of that.
    pending: Vec<(ShapeId, Option<DieId>, String)>,
}

fn joined(outer: &str, inner: &str) -> String {
    if outer.is_empty() || inner.is_empty() { format!("{outer}{inner}") } else { format!("{outer}.{inner}") }
}

impl<'a> Shaper<'a> {
    pub fn new(debug: &'a Debug, rules: &'a Rules, module: &'a mut Module) -> Self {
        let (known, pointed_to) = Default::default();
        Self { debug, rules, module, shapes: Vec::new(), stubs: Vec::new(), known, pointed_to, pending: Vec::new() }
    }

    /// A record of these members, which rules name as they stand.
    pub fn record(&mut self, name: &str, members: &[Member], size: u32) -> Result<ShapeId, EntryError> {
        let mut shape = Shape { name: name.into(), size, ..Shape::default() };
        self.add_members(&mut shape, &[""], "", members, 0)?;
        self.shapes.push(Shape { tail: None, ..shape });
        Ok(ShapeId(self.shapes.len() as u32 - 1))
    }

    /// A record of one value of a type, which rules call `name`.
    pub fn single(&mut self, name: &str, ty: Option<DieId>) -> Result<ShapeId, EntryError> {
        let size = Some(self.debug.size(ty)).filter(|&size| size <= MAX_SIZE).unwrap_or(0) as u32;
        let member = (size > 0).then(|| Member { name: name.into(), ty, at: 0, bit_field: None });
        self.record(name, member.as_slice(), size)
    }

    /// Gives their fields to all shapes that pointers lead to.
    pub fn finish(&mut self) -> Result<(), EntryError> {
        while let Some((id, ty, alias)) = self.pending.pop() {
            let mut shape = self.shapes[id.0 as usize].clone();
            match ty {
                Some(ty) => self.add_type(
                    &mut shape,
                    if shape_is_record(self.debug, ty) { "" } else { "value" },
                    Some(ty),
                    &alias,
                    0,
                    0,
                )?,
                None => {
                    shape.fields.push(Field { name: "value".into(), slot: Slot { at: 0, size: 1 }, sort: Sort::Bytes })
                }
            }
            self.shapes[id.0 as usize] = shape;
        }
        Ok(())
    }

    /// What a pointer to `ty` leads to, unless a rule or a neighbour says more.
    fn target(&mut self, ty: Option<DieId>) -> Result<Target, EntryError> {
        let debug = self.debug;
        let (bare, alias) = debug.bare(ty);
        if let Some(function) = bare.filter(|&bare| debug[bare].tag == gimli::DW_TAG_subroutine_type) {
            return self.stub_for(debug.bare(debug.type_of(function)).0).map(Target::Function);
        }
        let bare = bare.filter(|_| (1..=MAX_SIZE).contains(&debug.size(bare)));
        let (own, form) = match bare.map(|bare| &debug[bare]) {
            None => ("byte", Form::Scalar),
            Some(die) if is_record(die.tag) => (die.name.as_str(), Form::Record),
            Some(die) => (die.name.as_str(), if die.name == "char" { Form::Text } else { Form::Scalar }),
        };
        let name = [own, alias, "element"].into_iter().find(|name| !name.is_empty()).unwrap_or_default();
        // Each unit has its own copy of a type, so one with a name goes by that.
        let key = (format!("{name} {}", debug.size(bare)), bare.filter(|_| name == "element"));
        let id = *self.known.entry(key).or_insert_with(|| {
            self.shapes.push(Shape {
                name: name.into(),
                size: debug.size(bare).max(1) as u32,
                form,
                ..Shape::default()
            });
            self.pending.push((ShapeId(self.shapes.len() as u32 - 1), bare, alias.into()));
            ShapeId(self.shapes.len() as u32 - 1)
        });
        Ok(Target::Objects(id, if form == Form::Record { Extent::Fixed(1) } else { Extent::Open }))
    }

    fn stub_for(&mut self, result: Option<DieId>) -> Result<SymbolId, EntryError> {
        if let Some(&symbol) = self.pointed_to.get(&result) {
            return Ok(symbol);
        }
        let (symbol, name) =
            (SymbolId(self.module.symbols.len() as u32), format!("any_function_{}", self.pointed_to.len() + 1));
        self.module.symbols.push(Symbol {
            name,
            linkage: Linkage::Local,
            is_model: true,
            definition: Definition::Missing,
        });
        self.pointed_to.insert(result, symbol);
        let shape = self.single("value", result)?;
        self.stubs.push((symbol, shape));
        Ok(symbol)
    }

    fn add_type(
        &mut self,
        shape: &mut Shape,
        name: &str,
        ty: Option<DieId>,
        alias: &str,
        at: u32,
        depth: usize,
    ) -> Result<(), EntryError> {
        let debug = self.debug;
        let (size, (bare, own_alias)) =
            (debug.size(ty).min(shape.size.saturating_sub(at).into()) as u32, debug.bare(ty));
        let Some(id) = bare.filter(|_| size > 0) else { return Ok(()) };
        let (die, is_flat) = (&debug[id], depth > MAX_NESTING || shape.fields.len() > MAX_FIELDS);
        let sort = match die.tag {
            _ if is_flat => Sort::Bytes,
            tag if is_pointer(tag) && size == 8 => Sort::Pointer {
                target: self.target(debug.type_of(id))?,
                may_be_null: tag == gimli::DW_TAG_pointer_type,
            },
            gimli::DW_TAG_array_type if has_pointers(debug, ty, depth) => {
                let (element, step) = (debug.type_of(id), debug.size(debug.type_of(id)) as u32);
                let add = |index| {
                    self.add_type(shape, &format!("{name}[{index}]"), element, "", at + index * step, depth + 1)
                };
                return (0..size / step.max(1)).take(MAX_FIELDS).try_for_each(add);
            }
            gimli::DW_TAG_union_type if !has_pointers(debug, ty, depth) => Sort::Bytes,
            tag if is_record(tag) => {
                let mut members = members_of(debug, id, at);
                if tag == gimli::DW_TAG_union_type {
                    members.retain(|member| has_pointers(debug, member.ty, depth));
                    members.truncate(1);
                    shape.is_narrowed = true;
                }
                let owners: Vec<_> =
                    [die.name.as_str(), own_alias, alias].into_iter().filter(|owner| !owner.is_empty()).collect();
                return self.add_members(shape, &owners, name, &members, depth + 1);
            }
            gimli::DW_TAG_enumeration_type if size <= 8 => Sort::Integer { is_signed: true },
            gimli::DW_TAG_base_type if size <= 8 => match die.encoding {
                Some(gimli::DW_ATE_boolean) => Sort::Truth,
                Some(gimli::DW_ATE_float) if size >= 4 => Sort::Float,
                encoding => Sort::Integer {
                    is_signed: matches!(encoding, Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)),
                },
            },
            _ => Sort::Bytes,
        };
        shape.fields.push(Field { name: name.into(), slot: Slot { at, size }, sort });
        Ok(())
    }

    /// `owners` are what rules may call the record, and `prefix` is its own name in the shape.
    fn add_members(
        &mut self,
        shape: &mut Shape,
        owners: &[&str],
        prefix: &str,
        members: &[Member],
        depth: usize,
    ) -> Result<(), EntryError> {
        // For each member that is one field, its index.
        let mut fields = Vec::new();
        for member in members {
            let (name, count) = (joined(prefix, &member.name), shape.fields.len());
            match member.bit_field.map(|size| (member.at + size).min(shape.size)) {
                None => self.add_type(shape, &name, member.ty, "", member.at, depth)?,
                Some(end) => {
                    let at = shape.fields.last().map_or(0, |last| last.slot.at + last.slot.size).max(member.at);
                    shape.fields.extend((at < end).then(|| Field {
                        name: name.clone(),
                        slot: Slot { at, size: end - at },
                        sort: Sort::Bytes,
                    }));
                }
            }
            fields
                .push(Some(count).filter(|&count| shape.fields.len() == count + 1 && shape.fields[count].name == name));
        }
        let number = |index: usize| match &shape.fields[fields[index]?] {
            &Field { slot, sort: Sort::Integer { is_signed }, .. } => Some(Side::Field { slot, is_signed }),
            _ => None,
        };
        let siblings = Siblings { owners, members, numbers: (0..members.len()).map(number).collect() };
        for (index, member) in members.iter().enumerate() {
            if let Some(field) = fields[index]
                && let Sort::Pointer { mut target, may_be_null } = shape.fields[field].sort
            {
                if let Some((name, at)) =
                    owners.iter().find_map(|owner| self.rules.pointee(&joined(owner, &member.name)))
                {
                    let unknown = || self.rules.wrong(at, format!("the program defines no record `{name}`"));
                    target = self.target(Some(self.debug.record_named(name).ok_or_else(unknown)?))?;
                }
                if let Target::Objects(element, extent) = &mut target {
                    let element = &self.shapes[element.0 as usize];
                    let may_guess = element.form != Form::Record;
                    *extent = self.extent(shape, &siblings, index, may_guess, element.size)?.unwrap_or(*extent);
                }
                let is_allowed =
                    owners.iter().filter(|owner| !self.rules.may_be_null(&joined(owner, &member.name))).count() == 0;
                shape.fields[field].sort = Sort::Pointer { target, may_be_null: may_be_null && is_allowed };
            } else if let Some(element_size) =
                flexible_element(self.debug, member.ty).filter(|_| depth == 1 && prefix.is_empty())
            {
                let extent = self.extent(shape, &siblings, index, true, element_size)?.unwrap_or(Extent::Open);
                shape.tail = Some(Tail { name: member.name.clone(), at: member.at, element_size, extent });
            }
        }
        for comparison in &self.rules.comparisons {
            let side = |text: &String| text.parse().ok().map(Side::Number).or_else(|| siblings.number(text));
            if let [Some(a), Some(b)] = comparison.sides.each_ref().map(side)
                && [a, b].iter().any(|side| matches!(side, Side::Field { .. }))
            {
                self.rules.note_use(comparison.at);
                shape.conditions.push(Condition { sides: [a, b], relation: comparison.relation });
            }
        }
        Ok(())
    }

    /// How many elements the member `index` has or points to, if a rule or its neighbours say.
    fn extent(
        &self,
        shape: &mut Shape,
        siblings: &Siblings,
        index: usize,
        may_guess: bool,
        element_size: u32,
    ) -> Result<Option<Extent>, EntryError> {
        let counted = |side| if let Side::Field { slot, .. } = side { Some(Extent::Counted(slot)) } else { None };
        let Siblings { owners, members, numbers } = siblings;
        match owners.iter().find_map(|owner| self.rules.length(&joined(owner, &members[index].name))) {
            Some((&Length::Fixed(count), _))
                if u64::from(count) * u64::from(element_size) <= u64::from(MAX_LENGTH) * 16 =>
            {
                Ok(Some(Extent::Fixed(count)))
            }
            Some((Length::Fixed(_), at)) => {
                Err(self.rules.wrong(at, format!("a buffer can have at most {} bytes", MAX_LENGTH * 16)))
            }
            Some((Length::Named(name), _)) if name == "open" => Ok(Some(Extent::Open)),
            Some((Length::Named(name), at)) => {
                let side = siblings
                    .number(name)
                    .or_else(|| owners.iter().find_map(|owner| siblings.number(&joined(owner, name))));
                side.map(counted)
                    .ok_or_else(|| self.rules.wrong(at, format!("`{name}` is no integer beside that buffer")))
            }
            None => {
                let names: Vec<_> =
                    members.iter().zip(numbers).map(|(member, number)| number.map(|_| member.name.as_str())).collect();
                let Some((length, used)) = lengths::guess(&names, index).filter(|_| may_guess) else { return Ok(None) };
                if let Some((used, length)) = used.and_then(|used| numbers[used].zip(numbers[length])) {
                    let at_most = |sides| Condition { sides, relation: Relation::AtMost };
                    shape.conditions.extend([at_most([Side::Number(0), used]), at_most([used, length])]);
                }
                Ok(numbers[length].and_then(counted))
            }
        }
    }
}

/// The members of one record, and those that are integers.
struct Siblings<'a> {
    owners: &'a [&'a str],
    members: &'a [Member],
    numbers: Vec<Option<Side>>,
}

impl Siblings<'_> {
    fn number(&self, name: &str) -> Option<Side> {
        let is_named = |member: &Member| self.owners.iter().any(|owner| joined(owner, &member.name) == name);
        self.numbers[self.members.iter().position(is_named)?]
    }
}

fn shape_is_record(debug: &Debug, ty: DieId) -> bool {
    is_record(debug[ty].tag) && (debug[ty].tag != gimli::DW_TAG_union_type || has_pointers(debug, Some(ty), 0))
}

fn members_of(debug: &Debug, record: DieId, at: u32) -> Vec<Member> {
    let member = |&id: &DieId| {
        let die = &debug[id];
        let is_data = matches!(die.tag, gimli::DW_TAG_member | gimli::DW_TAG_inheritance) && !die.is_declaration;
        let first = Some(die.first_bit.unwrap_or(0)).filter(|&first| is_data && first / 8 <= MAX_SIZE)?;
        let bit_field = die.bits.map(|bits| (first % 8 + bits.min(128)).div_ceil(8) as u32);
        Some(Member { name: die.name.clone(), ty: debug.type_of(id), at: at + (first / 8) as u32, bit_field })
    };
    debug[record].children.iter().filter_map(member).collect()
}

fn has_pointers(debug: &Debug, ty: Option<DieId>, depth: usize) -> bool {
    debug.bare(ty).0.filter(|_| depth <= MAX_NESTING).is_some_and(|id| match debug[id].tag {
        gimli::DW_TAG_array_type => has_pointers(debug, debug.type_of(id), depth + 1),
        tag if is_record(tag) => {
            members_of(debug, id, 0).iter().any(|member| has_pointers(debug, member.ty, depth + 1))
        }
        tag => is_pointer(tag),
    })
}

/// The size of an element, if `ty` is an array of no fixed length.
fn flexible_element(debug: &Debug, ty: Option<DieId>) -> Option<u32> {
    let array = debug.bare(ty).0.filter(|&id| debug[id].tag == gimli::DW_TAG_array_type && debug.length(id) == 0)?;
    Some(debug.size(debug.type_of(array))).filter(|size| (1..=MAX_SIZE).contains(size)).map(|size| size as u32)
}
