//! An object graph as TOML, which users can read, edit and give back.

use crate::{EntryError, Plan, check_format, parse_toml, shaping::MAX_SIZE, wrong};
use serde::Deserialize;
use std::{collections::BTreeMap, fmt::Write};
use toml::Spanned;
use unmaze_executor::shapes::{
    Entry, Extent, Field, Form, Graph, GraphNode, Link, Origin, Shape, ShapeId, Slot, Sort, Target,
};

const BYTES: &str = "bytes";
const NULL: &str = "null";
const ANY_FUNCTION: &str = "any";
const MAX_OBJECT_BYTES: u64 = 8 * MAX_SIZE;

/// Whether objects of a shape are written as just their bytes.
fn is_buffer(shape: &Shape) -> bool {
    shape.form != Form::Record && !shape.has_pointers()
}

/// The fields of all of a node's elements.
pub fn fields(entry: &Entry, node: &GraphNode) -> Vec<Field> {
    let (shape, size) = (entry.shape(node.shape), node.bytes.len() as u32);
    let bytes = |name: &str, at| Field {
        name: name.into(),
        slot: Slot { at, size: size.saturating_sub(at) },
        sort: Sort::Bytes,
    };
    if is_buffer(shape) {
        return vec![bytes(BYTES, 0)];
    }
    let of_element = |(index, start): (usize, u32)| {
        shape.fields.iter().map(move |field| Field {
            name: if index == 0 { field.name.clone() } else { format!("[{index}].{}", field.name) },
            slot: Slot { at: start + field.slot.at, ..field.slot },
            ..*field
        })
    };
    let tail = shape.tail.iter().map(|tail| bytes(&tail.name, tail.at));
    shape
        .elements(size)
        .enumerate()
        .flat_map(of_element)
        .chain(tail)
        .filter(|field| field.slot.at + field.slot.size <= size)
        .collect()
}

fn key(name: &str) -> String {
    if !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        return name.into();
    }
    let escaped = |letter: char| {
        if letter == '"' || letter == '\\' || letter.is_control() {
            format!("\\u{:04x}", letter as u32)
        } else {
            letter.into()
        }
    };
    format!("\"{}\"", name.chars().map(escaped).collect::<String>())
}

fn value(node: &GraphNode, field: &Field) -> String {
    let bytes = &node.bytes[field.slot.range()];
    let (bits, spare) = (
        bytes.iter().take(8).rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        64usize.saturating_sub(8 * bytes.len()),
    );
    match field.sort {
        Sort::Integer { is_signed: true } => ((bits << spare) as i64 >> spare).to_string(),
        // TOML has no larger numbers, so these wrap around.
        Sort::Integer { .. } | Sort::Truth => (bits as i64).to_string(),
        Sort::Float if bytes.len() == 4 => format!("{:?}", f32::from_bits(bits as u32)).to_lowercase(),
        Sort::Float => format!("{:?}", f64::from_bits(bits)).to_lowercase(),
        Sort::Bytes => format!("\"{}\"", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
        Sort::Pointer { .. } => match node.links.iter().find(|link| link.0 == field.slot.at) {
            None => format!("\"{NULL}\""),
            Some((_, Link::Function(_))) => format!("\"{ANY_FUNCTION}\""),
            Some((_, Link::Node(number))) => format!("\"object{number}\""),
        },
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number, or a text")]
enum Written {
    Integer(i64),
    Float(f64),
    Text(String),
}

type Table = BTreeMap<Spanned<String>, Written>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    format: Option<Spanned<u64>>,
    function: Option<Spanned<String>>,
    arguments: Table,
    globals: BTreeMap<Spanned<String>, Table>,
    results: BTreeMap<Spanned<String>, Vec<Table>>,
    objects: BTreeMap<String, Table>,
}

struct Reader<'a> {
    plan: &'a Plan,
    text: &'a str,
    file: &'a File,
    /// Each node, and the table that gives its fields.
    nodes: Vec<(GraphNode, &'a Table)>,
    numbers: BTreeMap<&'a str, u32>,
}

impl Plan {
    pub fn print_graph(&self, graph: &Graph) -> String {
        let mut text = format!("format = 1\nfunction = \"{}\"\n", key(&self.name).trim_matches('"'));
        for (number, node) in graph.nodes.iter().enumerate() {
            _ = match node.origin {
                Origin::Arguments => writeln!(text, "\n[arguments]"),
                Origin::Global(symbol) => writeln!(text, "\n[globals.{}]", key(self.name_of(symbol))),
                Origin::Result(symbol) => writeln!(text, "\n[[results.{}]]", key(self.name_of(symbol))),
                Origin::Heap => writeln!(
                    text,
                    "\n[objects.object{number}] # {}",
                    key(&self.entry.shape(node.shape).name).trim_matches('"')
                ),
            };
            fields(&self.entry, node)
                .iter()
                .for_each(|field| _ = writeln!(text, "{} = {}", key(&field.name), value(node, field)));
        }
        text
    }

    /// An object has the type of the first pointer to it. A field that is left out is zero.
    pub fn parse_graph(&self, text: &str) -> Result<Graph, EntryError> {
        let file: File = parse_toml(text)?;
        check_format(text, file.format.as_ref())?;
        if let Some(other) = file.function.as_ref().filter(|function| *function.get_ref() != self.name) {
            return Err(wrong(
                text,
                other.span().start,
                format!("this graph is for another function than `{}`", self.name),
            ));
        }
        let mut reader = Reader { plan: self, text, file: &file, nodes: Vec::new(), numbers: BTreeMap::new() };
        reader.add(Origin::Arguments, self.entry.arguments, false, &file.arguments)?;
        let find = |among: &[(_, ShapeId)], name: &Spanned<String>, what| {
            let found = among.iter().find(|(symbol, _)| self.name_of(*symbol) == name.get_ref()).copied();
            found.ok_or_else(|| wrong(text, name.span().start, format!("`{}` is no {what}", name.get_ref())))
        };
        for (name, table) in &file.globals {
            let (symbol, shape) = find(&self.entry.globals, name, "variable of the input")?;
            reader.add(Origin::Global(symbol), shape, false, table)?;
        }
        for (name, tables) in &file.results {
            let (symbol, shape) = find(&self.entry.stubs, name, "function without a body")?;
            tables.iter().try_for_each(|table| reader.add(Origin::Result(symbol), shape, false, table))?;
        }
        let mut next = 0;
        while next < reader.nodes.len() {
            reader.fill(next)?;
            next += 1;
        }
        Ok(Graph { nodes: reader.nodes.into_iter().map(|(node, _)| node).collect() })
    }
}

impl<'a> Reader<'a> {
    /// Its size follows from the keys of its table.
    fn add(&mut self, origin: Origin, id: ShapeId, is_open: bool, table: &'a Table) -> Result<(), EntryError> {
        let shape = self.plan.entry.shape(id);
        let length = |name: &str| {
            table.iter().find_map(|(key, value)| match value {
                Written::Text(hex) if key.get_ref() == name => Some(hex.len() as u64 / 2),
                _ => None,
            })
        };
        let index = |key: &Spanned<String>| key.get_ref().strip_prefix('[')?.split_once(']')?.0.parse::<u32>().ok();
        let size = match &shape.tail {
            _ if origin != Origin::Heap => shape.size.into(),
            Some(tail) => u64::from(tail.at) + length(&tail.name).unwrap_or(0),
            None if is_buffer(shape) => length(BYTES).unwrap_or(0),
            None => (u64::from(table.keys().filter_map(index).max().unwrap_or(0)) + 1) * u64::from(shape.size),
        };
        if size > MAX_OBJECT_BYTES {
            let at = table.keys().next().map_or(0, |key| key.span().start);
            return Err(wrong(self.text, at, format!("an object can have at most {MAX_OBJECT_BYTES} bytes")));
        }
        let is_open = is_open || shape.tail.as_ref().is_some_and(|tail| tail.extent == Extent::Open);
        self.nodes
            .push((GraphNode { origin, shape: id, bytes: vec![0; size as usize], links: Vec::new(), is_open }, table));
        Ok(())
    }

    fn fill(&mut self, index: usize) -> Result<(), EntryError> {
        let (all, table) = (fields(&self.plan.entry, &self.nodes[index].0), self.nodes[index].1);
        let by_name: BTreeMap<_, _> = all.iter().map(|field| (field.name.as_str(), field)).collect();
        let mut given = Vec::new();
        for (key, written) in table {
            let field = by_name.get(key.get_ref().as_str());
            given.push((
                *field.ok_or_else(|| {
                    wrong(self.text, key.span().start, format!("there is no field `{}` here", key.get_ref()))
                })?,
                key,
                written,
            ));
        }
        given.sort_by_key(|(field, ..)| field.slot.at);
        for (field, key, written) in given {
            let text = self.text;
            let refusal = |wanted: &str| wrong(text, key.span().start, format!("`{}` must be {wanted}", key.get_ref()));
            let size = field.slot.size as usize;
            let real =
                |real: f64| if size == 4 { (real as f32).to_le_bytes().to_vec() } else { real.to_le_bytes().to_vec() };
            let bytes = match (field.sort, written) {
                (Sort::Pointer { .. }, Written::Text(name)) if name == NULL => continue,
                (Sort::Pointer { target, .. }, Written::Text(name)) => {
                    let link = self
                        .link(target, name)?
                        .ok_or_else(|| refusal("\"null\", the name of an object, or \"any\" for a function"))?;
                    self.nodes[index].0.links.push((field.slot.at, link));
                    continue;
                }
                (Sort::Pointer { .. }, _) => return Err(refusal("\"null\" or the name of an object")),
                (Sort::Float, &Written::Float(number)) => real(number),
                (Sort::Float, &Written::Integer(number)) => real(number as f64),
                (Sort::Bytes, Written::Text(hex)) => decode(hex)
                    .filter(|bytes| bytes.len() <= size)
                    .ok_or_else(|| refusal(&format!("at most {size} bytes in hexadecimal")))?,
                (Sort::Bytes, _) => return Err(refusal("a text of hexadecimal digits")),
                (_, &Written::Integer(number))
                    if size == 8 || (-(1 << (8 * size - 1))..1 << (8 * size)).contains(&number) =>
                {
                    number.to_le_bytes()[..size].to_vec()
                }
                _ => return Err(refusal(&format!("a number that fits {size} bytes"))),
            };
            self.nodes[index].0.bytes[field.slot.range()][..bytes.len()].copy_from_slice(&bytes);
        }
        Ok(())
    }

    fn link(&mut self, target: Target, name: &'a str) -> Result<Option<Link>, EntryError> {
        let (shape, extent, table) = match (target, self.file.objects.get(name)) {
            (Target::Function(function), _) => return Ok((name == ANY_FUNCTION).then_some(Link::Function(function))),
            (Target::Objects(shape, extent), Some(table)) => (shape, extent, table),
            _ => return Ok(None),
        };
        if !self.numbers.contains_key(name) {
            self.numbers.insert(name, self.nodes.len() as u32);
            self.add(Origin::Heap, shape, extent == Extent::Open, table)?;
        }
        Ok(Some(Link::Node(self.numbers[name])))
    }
}

fn decode(hex: &str) -> Option<Vec<u8>> {
    let (pairs, []) = hex.as_bytes().as_chunks::<2>() else { return None };
    let digit = |letter: u8| char::from(letter).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}
