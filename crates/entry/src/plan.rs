//! Works out how to start at a function.

use crate::{
    EntryError, Rules,
    debug::{Debug, DieId, is_pointer, is_record},
    shaping::{MAX_SIZE, Member, Shaper},
};
use std::path::PathBuf;
use unmaze_executor::shapes::{Entry, Field, Parameter, Shape, ShapeId, Slot, Sort};
use unmaze_ir::{Definition, Function, Module, SymbolId};

/// The System V convention passes records of up to this size in registers, while it has some.
const MAX_BYTES_IN_REGISTERS: u64 = 16;
const INTEGER_REGISTERS: usize = 6;

pub struct Plan {
    pub entry: Entry,
    /// The function's name in its source, and that file.
    pub name: String,
    pub file: PathBuf,
    /// Where each argument is in their record, and its type as C spells it.
    pub(crate) arguments: Vec<(u32, String)>,
    /// Of each symbol that a graph can name.
    pub(crate) names: Vec<(SymbolId, String)>,
    /// The variables that code in that file can name, and those that it must declare first.
    pub(crate) visible: Vec<SymbolId>,
    pub(crate) external: Vec<SymbolId>,
}

/// The function whose symbol or whose name in the source is `name`.
fn find_function(module: &Module, name: &str) -> Result<SymbolId, EntryError> {
    let own = || {
        module.symbol_ids().filter(|&id| !module.symbol(id).is_model).filter_map(|id| Some((id, module.function(id)?)))
    };
    let in_source = |function: &Function| module.text(module.place(function.place).function);
    let found = own()
        .find(|&(id, _)| module.symbol(id).name == name)
        .or_else(|| own().find(|(_, function)| in_source(function) == name));
    found.map(|(id, _)| id).ok_or_else(|| {
        let distances =
            own().map(|(_, function)| in_source(function)).map(|other| (strsim::levenshtein(name, other), other));
        let nearest =
            distances.min().filter(|&(distance, _)| distance <= name.len() / 2).map(|(_, other)| other.into());
        EntryError::NoFunction { name: name.into(), nearest }
    })
}

impl Plan {
    /// `elf` has the debug information. This adds stubs to `module`, for pointers to functions.
    pub fn new(module: &mut Module, elf: &[u8], name: &str, rules: &Rules) -> Result<Self, EntryError> {
        let (function, debug) = (find_function(module, name)?, Debug::read(elf)?);
        let definitions = debug
            .of_symbol(&module.symbol(function).name)
            .filter(|&id| debug[id].tag == gimli::DW_TAG_subprogram && !debug[id].is_declaration);
        let die = definitions
            .min_by_key(|&id| std::cmp::Reverse(debug.parameters(id).count()))
            .ok_or(EntryError::NoTypes(name.into()))?;
        let (mut members, mut size) = (Vec::new(), 0);
        for (number, parameter) in (1..).zip(debug.parameters(die)) {
            let own = Some(debug.name(parameter)).filter(|own| !own.is_empty());
            let ty = debug.type_of(parameter);
            members.push(Member {
                name: own.map_or_else(|| format!("argument{number}"), Into::into),
                ty,
                at: size,
                bit_field: None,
            });
            size += (debug.size(ty).min(MAX_SIZE) as u32).next_multiple_of(16);
        }
        let widths =
            module.function(function).map_or(&[][..], |function| &function.registers[..function.parameters as usize]);
        let parameters = pass(&debug, debug.type_of(die), &members, widths).ok_or_else(|| {
            if members.is_empty() { EntryError::NoTypes(name.into()) } else { EntryError::OtherParameters(name.into()) }
        })?;

        let (symbols, mut shaper) = (module.symbol_ids(), Shaper::new(&debug, rules, module));
        let (arguments, mut globals, mut visible, mut external) =
            (shaper.record("the arguments", &members, size)?, Vec::new(), Vec::new(), Vec::new());
        for id in symbols {
            let symbol = shaper.module.symbol(id);
            let own = symbol.name.clone();
            let described =
                |tag| debug.of_symbol(&own).filter(|&die| debug[die].tag == tag).collect::<Vec<_>>().into_iter();
            match &symbol.definition {
                Definition::Variable(variable)
                    if !symbol.is_model && !variable.is_constant && variable.size <= MAX_SIZE =>
                {
                    let alike = described(gimli::DW_TAG_variable)
                        .filter(|&other| debug.size(debug.type_of(other)) == variable.size);
                    let Some(found) =
                        alike.min_by_key(|&other| debug[other].unit != debug[die].unit).filter(|_| !rules.keeps(&own))
                    else {
                        continue;
                    };
                    globals.push((id, shaper.single(debug.name(found), debug.type_of(found))?));
                    let is_here = debug[found].unit == debug[die].unit && debug.name(found) == own;
                    visible.extend(is_here.then_some(id));
                    external.extend((!is_here && debug.with_origins(found).any(|die| die.is_external)).then_some(id));
                }
                Definition::Missing if !unmaze_executor::is_builtin(&own) && rules.gives_any_result(&own) => {
                    let shape = match described(gimli::DW_TAG_subprogram).next() {
                        Some(found) => shaper.single("value", debug.type_of(found))?,
                        None => untyped_result(&mut shaper.shapes),
                    };
                    shaper.stubs.push((id, shape));
                }
                _ => {}
            }
        }
        shaper.finish()?;
        let Shaper { shapes, mut stubs, .. } = shaper;
        stubs.sort_unstable_by_key(|stub| stub.0);
        Ok(Self {
            name: debug.name(die).into(),
            file: debug.files[debug[die].unit].clone(),
            arguments: members.iter().map(|member| (member.at, spelling(&debug, member.ty))).collect(),
            names: globals.iter().chain(&stubs).map(|&(id, _)| (id, module.symbol(id).name.clone())).collect(),
            visible,
            external,
            entry: Entry { function, shapes, arguments, parameters, globals, stubs, bounds: rules.bounds },
        })
    }

    pub(crate) fn name_of(&self, symbol: SymbolId) -> &str {
        self.names.iter().find(|(id, _)| *id == symbol).map_or("", |(_, name)| name)
    }
}

fn untyped_result(shapes: &mut Vec<Shape>) -> ShapeId {
    let field = Field { name: "value".into(), slot: Slot { at: 0, size: 8 }, sort: Sort::Integer { is_signed: true } };
    shapes.push(Shape { name: "value".into(), size: 8, fields: vec![field], ..Shape::default() });
    ShapeId(shapes.len() as u32 - 1)
}

/// Where each parameter of the lowered function comes from. `None` if they are not those of the source.
fn pass(debug: &Debug, result: Option<DieId>, members: &[Member], widths: &[u16]) -> Option<Vec<Parameter>> {
    let record = |ty| debug.bare(ty).0.filter(|&id| is_record(debug[id].tag));
    let is_in_memory =
        |ty| record(ty).is_some_and(|id| debug.size(ty) > MAX_BYTES_IN_REGISTERS || debug[id].is_passed_by_reference);
    let mut parameters: Vec<_> =
        is_in_memory(result).then(|| Parameter::Room(debug.size(result).min(MAX_SIZE) as u32)).into_iter().collect();
    for (index, member) in members.iter().enumerate() {
        let size = debug.size(member.ty) as u32;
        // A small record goes to memory too once the registers have run out, and is then one parameter.
        let has_no_room = parameters.len() + size.div_ceil(8) as usize > INTEGER_REGISTERS
            && widths.len().checked_sub(parameters.len())? == members.len() - index;
        if is_in_memory(member.ty) || (record(member.ty).is_some() && size > 8 && has_no_room) {
            parameters.push(Parameter::Address { at: member.at });
            continue;
        }
        let mut done = 0;
        while done < size {
            let width = *widths.get(parameters.len())?;
            let bytes = u32::from(width).div_ceil(8);
            parameters.push(Parameter::Value { at: member.at + done, width });
            // Only two floats share a word, and a long double has padding.
            done += if width == 32 && done % 8 == 0 && widths.get(parameters.len()) == Some(&32) && size - done >= 8 {
                bytes
            } else {
                (done + bytes).next_multiple_of(8) - done
            };
        }
    }
    (parameters.len() == widths.len()).then_some(parameters)
}

/// A type that an argument can be read as in a harness. Any pointer is `void *`.
fn spelling(debug: &Debug, ty: Option<DieId>) -> String {
    let (Some(id), alias) = debug.bare(ty) else { return "int".into() };
    let die = &debug[id];
    match die.tag {
        tag if is_pointer(tag) => "void *".into(),
        _ if !alias.is_empty() => alias.into(),
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => format!("struct {}", die.name),
        gimli::DW_TAG_union_type => format!("union {}", die.name),
        gimli::DW_TAG_enumeration_type if die.name.is_empty() => "int".into(),
        gimli::DW_TAG_enumeration_type => format!("enum {}", die.name),
        _ => die.name.clone(),
    }
}
