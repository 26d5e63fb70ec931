//! What the shell may hold at one point of a script. Copies are cheap, as every branch takes one.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::environment;
use crate::paths::normalize;
use crate::shell::syntax::Node;
use crate::text::{self, ANY, Arg, Count, HOST, Value};

/// With more possible folders than this, the folder is unknown.
const MAX_FOLDERS: usize = 8;

/// The variable that holds the arguments.
pub const ARGUMENTS: &str = "@";

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    variables: Rc<BTreeMap<Rc<str>, Rc<Variable>>>,
    pub functions: Rc<BTreeMap<String, Function>>,
    /// Each folder that it may be in.
    pub folders: Rc<Vec<String>>,
    /// Each folder that `cd -` or `popd` may lead to.
    pub earlier_folders: Rc<Vec<String>>,
    /// No run gets here, because it has exited. The commands are still judged.
    pub has_exited: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variable {
    /// For an array, a value that stands for any element.
    pub value: Value,
    /// An array's elements, where they are known.
    pub elements: Option<Rc<[Arg]>>,
    pub is_array: bool,
    /// It is surely associative, so its subscripts aren't arithmetic.
    pub is_associative: bool,
    pub may_have_named_keys: bool,
    pub is_exported: bool,
    pub is_integer: bool,
    pub is_readonly: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub bodies: Vec<Rc<Node>>,
    /// Every run that gets here has defined it.
    pub is_certain: bool,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.is_certain == other.is_certain
            && self.bodies.iter().map(Rc::as_ptr).eq(other.bodies.iter().map(Rc::as_ptr))
    }
}

impl Variable {
    /// A variable that the command hasn't set.
    fn inherited(name: &str) -> Self {
        Self {
            value: Value::new(environment::inherited_value(name)),
            is_integer: environment::is_integer(name),
            ..Self::default()
        }
    }

    pub fn array(elements: Vec<Arg>) -> Self {
        let value =
            elements.iter().map(Arg::value).reduce(|all, one| all.join(&one)).unwrap_or_default();
        Self { value, elements: Some(elements.into()), is_array: true, ..Self::default() }
    }

    pub fn join(&self, other: &Self) -> Self {
        let mut value = self.value.join(&other.value);
        if self.is_exported != other.is_exported {
            // A child shell may not get it.
            value = value.join(&Value::new(HOST));
        }
        Self {
            value,
            elements: self.elements.clone().filter(|_| self.elements == other.elements),
            is_array: self.is_array || other.is_array,
            is_associative: self.is_associative && other.is_associative,
            may_have_named_keys: self.may_have_named_keys || other.may_have_named_keys,
            is_exported: self.is_exported || other.is_exported,
            is_integer: self.is_integer || other.is_integer,
            is_readonly: self.is_readonly || other.is_readonly,
        }
    }

    /// The words of `"${name[@]}"`.
    pub fn words(&self, at: &Arg) -> Vec<Arg> {
        let is_one = !self.is_array && self.value.text.contains(|c| !text::is_hole(c));
        let count = if is_one { Count::One } else { Count::Matches };
        let any = || vec![Arg { count, ..Arg::new(self.value.clone(), at.span) }];
        self.elements.as_deref().map_or_else(any, <[Arg]>::to_vec)
    }
}

impl State {
    pub fn new(cwd: &str) -> Self {
        Self {
            variables: Rc::default(),
            functions: Rc::default(),
            folders: Rc::new(vec![cwd.to_owned()]),
            earlier_folders: Rc::default(),
            has_exited: false,
        }
    }

    /// The variable, if the command has set it.
    pub fn own(&self, name: &str) -> Option<&Variable> {
        self.variables.get(name).map(Rc::as_ref)
    }

    pub fn variable(&self, name: &str) -> Variable {
        self.own(name).cloned().unwrap_or_else(|| Variable::inherited(name))
    }

    pub fn exported(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(|(_, variable)| variable.is_exported).map(|(name, _)| &**name)
    }

    pub fn set(&mut self, name: &str, variable: Variable) {
        Rc::make_mut(&mut self.variables).insert(name.into(), variable.into());
    }

    /// Gives `name` the value that it has in `earlier`.
    pub fn restore(&mut self, name: &str, earlier: &Self) {
        match earlier.own(name) {
            Some(variable) => self.set(name, variable.clone()),
            None => drop(Rc::make_mut(&mut self.variables).remove(name)),
        }
    }

    /// What a program that this shell starts inherits. The host may have exported any name.
    pub fn for_child(&self) -> Self {
        let inherit = |(name, variable): (&Rc<str>, &Rc<Variable>)| {
            let value = if variable.is_exported && !variable.is_array {
                variable.value.clone()
            } else {
                variable.value.join(&Value::new(HOST))
            };
            let is_exported = variable.is_exported;
            (Rc::clone(name), Variable { value, is_exported, ..Variable::inherited(name) }.into())
        };
        let mut variables = BTreeMap::new();
        let passed = self
            .variables
            .iter()
            .filter(|(name, _)| text::is_identifier(name) && &***name != "IFS");
        variables.extend(passed.map(inherit));
        Self { variables: Rc::new(variables), functions: Rc::default(), ..self.clone() }
    }

    /// The folders that `path` may start from. An empty one stands for none.
    pub fn starts_of(&self, path: &str) -> &[String] {
        const NONE: &[String] = &[String::new()];
        let is_anchored = path.starts_with(['/', ANY, text::SECRET, HOST, text::NAME]);
        if is_anchored { NONE } else { &self.folders }
    }

    /// Where `path` is, from each folder, by its text alone.
    pub fn resolve(&self, path: &str) -> Vec<String> {
        self.starts_of(path).iter().map(|folder| resolve(folder, path)).collect()
    }

    pub fn move_to(&mut self, folders: Vec<String>) {
        self.earlier_folders = union(&self.earlier_folders, &self.folders);
        self.folders = union(&Rc::default(), &Rc::new(folders));
    }

    /// A state that stands for both.
    pub fn join(&self, other: &Self) -> Self {
        if self.has_exited != other.has_exited {
            return if self.has_exited { other } else { self }.clone();
        }
        let mut joined = self.clone();
        if !Rc::ptr_eq(&self.variables, &other.variables) {
            joined.join_variables(self, other);
        }
        if !Rc::ptr_eq(&self.functions, &other.functions) {
            joined.join_functions(other);
        }
        joined.folders = union(&self.folders, &other.folders);
        joined.earlier_folders = union(&self.earlier_folders, &other.earlier_folders);
        joined
    }

    fn join_variables(&mut self, left: &Self, right: &Self) {
        let mut join = |name: &str| self.set(name, left.variable(name).join(&right.variable(name)));
        // Both are in order, so one walk finds the names that differ.
        let mut rights = right.variables.iter().peekable();
        for (name, variable) in left.variables.iter() {
            let is_same = |other: &Rc<str>| Rc::ptr_eq(other, name) || other == name;
            while let Some((only_right, _)) =
                rights.next_if(|(other, _)| !is_same(other) && *other < name)
            {
                join(only_right);
            }
            let other = rights.next_if(|(other, _)| is_same(other));
            if other.is_none_or(|(_, other)| !Rc::ptr_eq(other, variable) && other != variable) {
                join(name);
            }
        }
        rights.for_each(|(only_right, _)| join(only_right));
    }

    fn join_functions(&mut self, other: &Self) {
        let functions = Rc::make_mut(&mut self.functions);
        for (name, function) in functions.iter_mut() {
            function.is_certain &=
                other.functions.get(name).is_some_and(|function| function.is_certain);
        }
        for (name, theirs) in other.functions.iter() {
            let ours = functions
                .entry(name.clone())
                .or_insert(Function { bodies: Vec::new(), is_certain: false });
            let new: Vec<_> = theirs
                .bodies
                .iter()
                .filter(|body| !ours.bodies.iter().any(|known| Rc::ptr_eq(known, body)))
                .cloned()
                .collect();
            ours.bodies.extend(new);
        }
    }

    /// The entries that a copy or a join goes through, and the bytes of their text.
    pub fn size(&self) -> (usize, usize) {
        let (mut entries, mut bytes) = (self.variables.len(), 0);
        for variable in self.variables.values() {
            bytes += variable.value.text.len();
            bytes += variable.elements.as_ref().map_or(0, |elements| elements.len());
        }
        for (name, function) in self.functions.iter() {
            entries += function.bodies.len().pow(2);
            bytes += name.len();
        }
        (entries, bytes)
    }
}

fn union(left: &Rc<Vec<String>>, right: &Rc<Vec<String>>) -> Rc<Vec<String>> {
    let is_unknown = |folders: &[String]| folders.iter().any(|folder| folder.chars().eq([ANY]));
    if Rc::ptr_eq(left, right)
        || is_unknown(left)
        || right.iter().all(|folder| left.contains(folder))
    {
        return Rc::clone(left);
    }
    let mut all = left.to_vec();
    for folder in right.iter() {
        if !all.contains(folder) {
            all.push(folder.clone());
        }
    }
    let is_too_much = all.len() > MAX_FOLDERS || all.iter().any(|folder| folder.len() > 4096);
    Rc::new(if is_too_much || is_unknown(&all) { vec![ANY.into()] } else { all })
}

/// `path` from `folder`, in normal form. It starts with a hole if it may be anywhere.
pub fn resolve(folder: &str, path: &str) -> String {
    let start = if folder.is_empty() { path } else { folder };
    let normal = normalize(folder, path);
    if text::is_known(folder) && text::is_known(path) {
        return normal;
    }
    // A hole may stand for any number of folders, so `..` after one may lead anywhere.
    let is_deep = |part: &&str| {
        part.contains(|c| text::is_hole(c) && !matches!(c, text::STAR | text::ONE | text::NUMBER))
    };
    let mut from_hole = folder.split('/').chain(path.split('/')).skip_while(|part| !is_deep(part));
    let glob_climbs = path.split('/').any(|part| {
        part.starts_with('.')
            && !text::is_known(part)
            && !part.contains(HOST)
            && text::could_be(part, "..")
            && !path.ends_with(part)
    });
    if from_hole.any(|part| part == "..") || glob_climbs {
        format!("{ANY}/{}", path.rsplit("../").next().unwrap_or_default())
    } else if start.starts_with('/') {
        normal
    } else {
        normal.get(1..).unwrap_or_default().to_owned()
    }
}
