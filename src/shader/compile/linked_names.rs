//! The names that linkers and compilers make up for what a source declares.

/// What WESL's linker puts between an imported name and the number of its file.
pub const WESL_MARK: &str = "_wesl";
/// naga_oil follows this with the module's name, encoded.
const OIL_MARK: &str = "X_naga_oil_mod_X";
/// Slang gathers an entry point's parameters in a struct of this name.
const SLANG_PARAMETERS: &str = "entryPointParams.";

/// A name as its source has it: `GAIN` for `GAIN_wesl1`, and `dst` for `entryPointParams.dst`.
pub fn source_name(name: &str) -> &str {
    if let Some((own, file)) = name.rsplit_once(WESL_MARK)
        && file.parse::<usize>().is_ok()
    {
        return own;
    }
    if let Some((own, _)) = name.split_once(OIL_MARK) {
        return own;
    }
    name.strip_prefix(SLANG_PARAMETERS).unwrap_or(name)
}

/// What to call one of `all`: by its source's name, unless another of them has that name too.
pub fn usual_name<'a, 'b>(name: &'a str, mut all: impl Iterator<Item = &'b str>) -> &'a str {
    let own = source_name(name);
    if own != name && all.any(|other| other != name && source_name(other) == own) { name } else { own }
}
