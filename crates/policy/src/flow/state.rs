//! What the shell may hold at one point of a script. Copies are cheap, as every branch takes one.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use super::environment::{self, INHERITED_PATH};
use super::links::resolve;
use crate::programs;
use crate::shell::syntax::Node;
use crate::text::{self, ANY, ANY_TEXT, Arg, Count, HOST, NAME, Span, Value};

/// With more possible folders than this, the folder is unknown.
const MAX_FOLDERS: usize = 8;

/// The variable that holds the arguments.
pub const ARGUMENTS: &str = "@";

/// Its copies share their [`Contents`] until one of them changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State(Rc<Contents>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    variables: Rc<BTreeMap<Rc<str>, Rc<Variable>>>,
    /// The sum of the variables' weights.
    weight: usize,
    pub functions: Rc<BTreeMap<Rc<str>, Function>>,
    home: Rc<str>,
    /// Each folder that it may be in.
    pub folders: Rc<[String]>,
    /// Each folder that `cd -` or `popd` may lead to.
    pub earlier_folders: Rc<[String]>,
    /// No run gets here, because it has exited. The commands are still judged.
    pub has_exited: bool,
}

impl Deref for State {
    type Target = Contents;

    fn deref(&self) -> &Contents {
        &self.0
    }
}

impl DerefMut for State {
    fn deref_mut(&mut self) -> &mut Contents {
        Rc::make_mut(&mut self.0)
    }
}

/// In which runs the script has replaced the value that a variable inherited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Assigned {
    #[default]
    Always,
    Sometimes,
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    pub assigned: Assigned,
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
    pub bodies: Rc<[Rc<Node>]>,
    /// Every run that gets here has defined it.
    pub is_certain: bool,
}

impl Eq for Function {}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.is_certain == other.is_certain
            && self.bodies.iter().map(Rc::as_ptr).eq(other.bodies.iter().map(Rc::as_ptr))
    }
}

impl Variable {
    pub fn of(value: Value) -> Self {
        Self { value, ..Self::default() }
    }

    /// A variable that the command hasn't set.
    fn inherited(name: &str) -> Self {
        let (value, is_integer) =
            (environment::inherited_value(name), environment::is_integer(name));
        Self { assigned: Assigned::Never, is_integer, ..Self::of(Value::new(value)) }
    }

    /// What copying or comparing it costs.
    fn weight(&self) -> usize {
        24 + self.value.text.len() / 4 + self.elements.as_ref().map_or(0, |all| all.len() * 8)
    }

    pub fn array(elements: Vec<Arg>) -> Self {
        let value =
            elements.iter().map(Arg::value).reduce(|all, one| all.join(&one)).unwrap_or_default();
        Self { value, elements: Some(elements.into()), is_array: true, ..Self::default() }
    }

    pub fn join(&self, other: &Self) -> Self {
        let (mut value, is_agreed) =
            (self.value.join(&other.value), self.assigned == other.assigned);
        if self.is_exported != other.is_exported {
            // A child shell may not get it.
            value = value.join(&Value::new(HOST));
        }
        Self {
            assigned: if is_agreed { self.assigned } else { Assigned::Sometimes },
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
    pub fn words(&self, span: Span) -> Vec<Arg> {
        let is_one = !self.is_array && self.value.text.contains(|c| !text::is_hole(c));
        let count = if is_one { Count::One } else { Count::Matches };
        let any = || vec![Arg::new(self.value.clone(), span).counted(count)];
        self.elements.as_deref().map_or_else(any, <[Arg]>::to_vec)
    }
}

impl State {
    /// A shell that has just started in `cwd`.
    pub fn new(cwd: &str, home: &str) -> Self {
        let (folders, home) = ([cwd.into()].into(), home.into());
        Self(Rc::new(Contents { folders, home, ..Contents::default() }))
    }

    /// The variable, if the command has set it.
    pub fn own(&self, name: &str) -> Option<&Variable> {
        self.variables.get(name).map(Rc::as_ref)
    }

    pub fn variable(&self, name: &str) -> Variable {
        self.own(name).cloned().unwrap_or_else(|| Variable::inherited(name))
    }

    /// [`Self::variable`], with the values that bash and the host are known to give.
    pub fn lookup(&self, name: &str) -> Variable {
        let is_plain =
            |folder: &String| text::is_known(folder) && !folder.contains(char::is_whitespace);
        Variable::of(Value::new(match (name, &*self.folders) {
            _ if self.own(name).is_some() => return self.variable(name),
            ("HOME", _) => self.home.to_string(),
            ("PATH", _) => INHERITED_PATH.into(),
            ("SHELL" | "BASH", _) => programs::installed("bash"),
            ("IFS", _) => " \t\n".into(),
            ("PWD", [folder]) if folder.starts_with('/') => folder.clone(),
            ("PWD", folders) => {
                format!("/{}", if folders.iter().all(is_plain) { NAME } else { ANY })
            }
            _ => return Variable::inherited(name),
        }))
    }

    pub fn exported(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(|(_, variable)| variable.is_exported).map(|(name, _)| &**name)
    }

    pub fn set(&mut self, name: &str, variable: Variable) {
        self.weight += variable.weight();
        let old = Rc::make_mut(&mut self.variables).insert(name.into(), variable.into());
        self.weight -= old.map_or(0, |old| old.weight());
    }

    /// Makes it as if the command had never set `name`.
    pub fn forget(&mut self, name: &str) {
        self.weight -= Rc::make_mut(&mut self.variables).remove(name).map_or(0, |old| old.weight());
    }

    /// Gives `name` the value that it has in `earlier`.
    pub fn restore(&mut self, name: &str, earlier: &Self) {
        match earlier.own(name) {
            Some(variable) => self.set(name, variable.clone()),
            None => self.forget(name),
        }
    }

    /// What a program that this shell starts inherits. The host may have exported any name.
    pub fn for_child(&self) -> Self {
        let mut child = self.clone();
        (child.variables, child.weight, child.functions) = Default::default();
        let is_passed = |name: &str| text::is_identifier(name) && name != "IFS";
        for (name, variable) in self.variables.iter().filter(|(name, _)| is_passed(name)) {
            let Variable { assigned, is_exported, is_array, ref value, .. } = **variable;
            let is_sure = is_exported && !is_array;
            let value = if is_sure { value.clone() } else { value.join(&Value::new(HOST)) };
            child.set(name, Variable { assigned, value, is_exported, ..Variable::inherited(name) });
        }
        child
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
        self.folders = union(&Rc::default(), &folders);
    }

    /// A state that stands for both.
    pub fn join(&self, other: &Self) -> Self {
        if Rc::ptr_eq(&self.0, &other.0) || self.has_exited != other.has_exited {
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

    pub fn join_any(&self, other: &Option<Self>) -> Self {
        self.join(other.as_ref().unwrap_or(self))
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
        for (name, ours) in functions.iter_mut() {
            ours.is_certain &= other.functions.get(name).is_some_and(|theirs| theirs.is_certain);
        }
        for (name, theirs) in other.functions.iter() {
            let ours = functions.entry(name.clone());
            let ours = ours.or_insert_with(|| Function { is_certain: false, ..theirs.clone() });
            let is_new =
                |body: &&Rc<Node>| !ours.bodies.iter().any(|known| Rc::ptr_eq(known, body));
            ours.bodies =
                ours.bodies.iter().chain(theirs.bodies.iter().filter(is_new)).cloned().collect();
        }
    }

    /// What a copy or a join may cost.
    pub fn weight(&self) -> usize {
        let functions =
            self.functions.iter().map(|(name, it)| name.len() + 64 * it.bodies.len().pow(2));
        self.weight + functions.sum::<usize>()
    }
}

fn union(left: &Rc<[String]>, right: &[String]) -> Rc<[String]> {
    let is_unknown = |folders: &[String]| folders.iter().any(|folder| folder == ANY_TEXT);
    if std::ptr::eq(&**left, right) || is_unknown(left) || right.iter().all(|it| left.contains(it))
    {
        return Rc::clone(left);
    }
    let mut all = left.to_vec();
    for folder in right {
        all.extend((!all.contains(folder)).then(|| folder.clone()));
    }
    let is_too_much = all.len() > MAX_FOLDERS || all.iter().any(|folder| folder.len() > 4096);
    if is_too_much || is_unknown(&all) { [ANY.into()].into() } else { all.into() }
}
