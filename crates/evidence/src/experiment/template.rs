//! Placeholders such as `{target}` in the words of commands. A value never splits a word, and no shell sees it.

use super::Target;
use anyhow::{Context, Result, bail};

/// Stands, as a word of the meter's command, for many inputs.
pub(crate) const INPUTS: &str = "{inputs}";

/// Puts each placeholder's value in its place. `{{` and `}}` are plain braces.
pub(crate) fn expand(text: &str, value_of: &mut dyn FnMut(&str) -> Result<String>) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['{', '}']) {
        let (before, braced) = rest.split_at(start);
        expanded += before;
        if braced.starts_with("{{") || braced.starts_with("}}") {
            expanded += &braced[..1];
            rest = &braced[2..];
        } else if let Some((name, after)) = braced.strip_prefix('{').and_then(|inside| inside.split_once('}')) {
            expanded += &value_of(name)?;
            rest = after;
        } else {
            bail!("`{text}` has a brace without its partner; write a plain brace twice");
        }
    }
    Ok(expanded + rest)
}

/// The value of `{target}` or `{target.KEY}`.
pub(crate) fn of_target(target: &Target, name: &str) -> Result<String> {
    match name.strip_prefix("target.") {
        Some(key) => (target.variables.get(key).cloned())
            .with_context(|| format!("the target {} has no `{key}` among its `variables`", target.name)),
        None if name == "target" => Ok(target.name.clone()),
        None => bail!("there is no placeholder {{{name}}}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn shout(text: &str) -> Result<String> {
        expand(text, &mut |name| Ok(format!("{{{}}}", name.to_uppercase())))
    }

    #[test]
    fn values_are_not_expanded_again() {
        assert_eq!(shout("{a}/{{b}}-{c.d}").unwrap(), "{A}/{b}-{C.D}");
        assert!(shout("{a").is_err() && shout("a}").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn doubled_braces_give_any_text(text in "[{}aé ]{0,12}") {
            prop_assert_eq!(shout(&text.replace('{', "{{").replace('}', "}}")).unwrap(), text);
        }
    }
}
