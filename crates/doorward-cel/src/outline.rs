//! The values that an expression can yield, as far as its source shows.

use std::collections::BTreeMap;

use doorward_json::Document;

use crate::layout::Nodes;
use crate::node::{Element, Node, Operator};
use crate::{Global, Program, Variable};

/// Each conditional can double the number of outlines, and each variable the nodes to visit.
const MAX_OUTLINES: usize = 64;
const MAX_NODES: usize = 2000;
const MAX_DEPTH: usize = 64;

/// One value that an expression can yield.
#[derive(Clone, Debug)]
pub enum Outline {
    /// This one.
    Constant(Document),
    /// Some string.
    Text,
    /// Whatever a global has at this path.
    Field(Global, Vec<String>),
    /// A list literal.
    List(Vec<Outline>),
    /// A map literal or a struct literal.
    Map(BTreeMap<String, Outline>),
}

impl Outline {
    /// The items, if this is a list.
    pub fn items(&self) -> Option<Vec<Self>> {
        match self {
            Self::List(items) => Some(items.clone()),
            Self::Constant(list) => {
                let items = list.root().as_array()?.iter();
                Some(items.map(|item| Self::Constant(Document::copy_of(item))).collect())
            }
            Self::Text | Self::Field(..) | Self::Map(_) => None,
        }
    }

    /// The member called `key`, if this is a map that has one.
    pub fn member(&self, key: &str) -> Option<Self> {
        match self {
            Self::Map(members) => members.get(key).cloned(),
            Self::Constant(map) => Some(Self::Constant(Document::copy_of(map.root().get(key)?))),
            Self::Text | Self::Field(..) | Self::List(_) => None,
        }
    }
}

impl Program {
    /// Every value that this can yield, if it only chooses between literals, strings and fields. `variables`
    /// are those that it was compiled with.
    pub fn outlines(&self, variables: &[Variable]) -> Option<Vec<Outline>> {
        let nodes = Nodes(&self.nodes);
        Outliner { variables, nodes_left: MAX_NODES, depth: 0 }.node(nodes, nodes.root())
    }
}

struct Outliner<'v> {
    variables: &'v [Variable],
    nodes_left: usize,
    depth: usize,
}

impl Outliner<'_> {
    fn node(&mut self, nodes: Nodes<'_>, node: &Node) -> Option<Vec<Outline>> {
        self.nodes_left = self.nodes_left.checked_sub(1).filter(|_| self.depth < MAX_DEPTH)?;
        self.depth += 1;
        let outlines = self.alternatives(nodes, node)?;
        self.depth -= 1;
        (outlines.len() <= MAX_OUTLINES).then_some(outlines)
    }

    fn alternatives(&mut self, nodes: Nodes<'_>, node: &Node) -> Option<Vec<Outline>> {
        match node {
            Node::Constant(_, constant) => {
                Some(vec![Outline::Constant(constant.value().to_draft().ok()?.freeze().ok()?)])
            }
            Node::Select(path) => field(nodes.series(*path)).map(|field| vec![field]),
            Node::Variable(index) => {
                let nodes = Nodes(&self.variables.get(*index)?.program.nodes);
                self.node(nodes, nodes.root())
            }
            Node::Conditional(operands) => {
                let [_, then, otherwise] = nodes.operands(*operands);
                Some([self.node(nodes, then)?, self.node(nodes, otherwise)?].concat())
            }
            Node::Call(args, call) if call.name == "dyn" => {
                self.node(nodes, nodes.series(*args).first()?)
            }
            Node::Call(_, call) if call.name == "string" => Some(vec![Outline::Text]),
            Node::Binary { operator: Operator::Add, .. } if is_text(nodes, node) => {
                Some(vec![Outline::Text])
            }
            Node::Binary { operator: Operator::Add, operands, .. } => {
                let pairs = self.combinations(nodes, nodes.operands(*operands).iter().map(Some))?;
                let joined = |pair: Vec<Outline>| {
                    pair.iter().map(Outline::items).collect::<Option<Vec<_>>>()
                };
                pairs.into_iter().map(|pair| Some(Outline::List(joined(pair)?.concat()))).collect()
            }
            Node::List(elements) => {
                let lists = self.combinations(nodes, elements.iter().map(required))?;
                Some(lists.into_iter().map(Outline::List).collect())
            }
            Node::Map(literal) => {
                let key = |(key, _): &(Node, Element)| match key {
                    Node::Constant(_, key) => key.value().as_str().map(str::to_owned),
                    _ => None,
                };
                let keys: Vec<String> = literal.entries.iter().map(key).collect::<Option<_>>()?;
                let values = literal.entries.iter().map(|(_, element)| required(element));
                let map = |values| Outline::Map(keys.iter().cloned().zip(values).collect());
                Some(self.combinations(nodes, values)?.into_iter().map(map).collect())
            }
            _ => None,
        }
    }

    /// Every way to pick one outline of each member.
    fn combinations<'n>(
        &mut self,
        nodes: Nodes<'_>,
        members: impl Iterator<Item = Option<&'n Node>>,
    ) -> Option<Vec<Vec<Outline>>> {
        let mut combinations = vec![Vec::new()];
        for member in members {
            let outlines = self.node(nodes, member?)?;
            let extended = |prefix: &Vec<Outline>| {
                let with = |outline| [prefix, std::slice::from_ref(outline)].concat();
                outlines.iter().map(with).collect::<Vec<_>>()
            };
            combinations = combinations.iter().flat_map(extended).collect();
            if combinations.len() > MAX_OUTLINES {
                return None;
            }
        }
        Some(combinations)
    }
}

/// Only a string can be added to a string.
fn is_text(nodes: Nodes<'_>, node: &Node) -> bool {
    match node {
        Node::Constant(_, constant) => constant.value().as_str().is_some(),
        Node::Binary { operator: Operator::Add, operands, .. } => {
            nodes.operands(*operands).iter().any(|operand| is_text(nodes, operand))
        }
        _ => false,
    }
}

fn required(element: &Element) -> Option<&Node> {
    (!element.optional).then_some(&element.value)
}

fn field(path: &[Node]) -> Option<Outline> {
    let [Node::Global(global), steps @ ..] = path else { return None };
    let name = |step: &Node| match step {
        Node::Field { name, optional: false } => Some(name.to_string()),
        _ => None,
    };
    Some(Outline::Field(*global, steps.iter().map(name).collect::<Option<_>>()?))
}
