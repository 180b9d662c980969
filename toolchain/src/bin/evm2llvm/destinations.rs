//! Which file each product of the bare command goes to.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use evm2llvm::{Error, input::Input};

use crate::{kind::Kind, output};

/// A kind, and the index of the input that it is made from.
pub type Product = (Kind, usize);

/// There is one archive, however many inputs there are.
pub const ARCHIVE: Product = (Kind::Lib, 0);

/// `chosen` is what followed `-o`. Refuses to write two products to one file.
pub fn destinations(
    kinds: &[Kind],
    inputs: &[Input],
    chosen: Option<&Path>,
    has_profile: bool,
) -> Result<BTreeMap<Product, PathBuf>, Error> {
    let of_kind =
        |&kind| (0..if kind == Kind::Lib { 1 } else { inputs.len() }).map(move |index| (kind, index));
    let products: BTreeSet<Product> = kinds.iter().flat_map(of_kind).collect();
    if chosen.is_some_and(output::is_stdout)
        && products.len() > 1
        && kinds.iter().any(|kind| kind.is_binary())
    {
        return Err(Error::option("-o -", "standard output can take only one binary file"));
    }
    let is_one_contract = matches!(inputs, [only] if only.fork.is_none() && !has_profile);
    let destination = |(kind, index): Product| {
        let stem =
            if kind == Kind::Lib && !is_one_contract { "contracts".to_owned() } else { inputs[index].stem() };
        let name = PathBuf::from(format!("{stem}.{}", kind.extension()));
        match chosen {
            None => name,
            Some(path) if output::is_stdout(path) => path.to_owned(),
            Some(path) if output::is_directory(path) => path.join(name),
            Some(path) if products.len() == 1 => path.to_owned(),
            Some(path) if inputs.len() == 1 => path.with_extension(kind.extension()),
            Some(path) => path.join(name),
        }
    };
    let destinations = BTreeMap::from_iter(products.iter().map(|&product| (product, destination(product))));
    refuse_clashes(&destinations, inputs)?;
    Ok(destinations)
}

fn refuse_clashes(destinations: &BTreeMap<Product, PathBuf>, inputs: &[Input]) -> Result<(), Error> {
    let mut sources = BTreeMap::new();
    for (&(_, index), path) in destinations.iter().filter(|(_, path)| !output::is_stdout(path)) {
        if let Some(other) =
            sources.insert(path, index).filter(|&other| inputs[other].code != inputs[index].code)
        {
            let (first, second) = (inputs[other].place(), inputs[index].place());
            let problem = format!("both {first} and {second} would be written here: compile them apart");
            return Err(Error::input(path, problem));
        }
    }
    Ok(())
}
