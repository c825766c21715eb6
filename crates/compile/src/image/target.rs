//! What a piece of code was built for, and how well that suits a device.

use std::fmt;

/// AMD's generic targets, and the processors that each runs on.
const GENERIC: [(&str, &str); 6] = [
    ("gfx9-generic", "900 902 904 906 909 90c"),
    ("gfx9-4-generic", "940 941 942 950"),
    ("gfx10-1-generic", "1010 1011 1012 1013"),
    ("gfx10-3-generic", "1030 1031 1032 1033 1034 1035 1036"),
    ("gfx11-generic", "1100 1101 1102 1103 1150 1151 1152 1153"),
    ("gfx12-generic", "1200 1201"),
];

/// What a piece of code was built for.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// Such as `sm_90a` or `compute_80`.
    Nvidia {
        /// The compute capability, times ten.
        number: u32,
        /// Which other GPUs may run it.
        reach: Reach,
        /// The driver has yet to compile it.
        is_ptx: bool,
    },
    /// Such as `gfx90a:xnack-`.
    Amd(String),
}

/// The GPUs that may run code for one compute capability, from the most to the fewest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Later,
    /// `sm_100f`.
    Family,
    /// `sm_90a`.
    Exact,
}

/// Greater is better.
pub type Rank = [u32; 3];

impl Target {
    /// Reads `sm_90`, `sm_90a` or `sm_100f`.
    pub fn nvidia(name: &str, is_ptx: bool) -> Option<Self> {
        let name = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
        let (digits, reach) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
            (Some(digits), _) => (digits, Reach::Exact),
            (_, Some(digits)) => (digits, Reach::Family),
            _ => (name, Reach::Later),
        };
        Some(Self::Nvidia { number: digits.parse().ok()?, reach, is_ptx })
    }

    /// The CPU runs any PTX whose instructions `sm_80` has. So the newest that is not above that is
    /// best, and then the oldest.
    pub fn rank_on_cpu(&self) -> Option<Rank> {
        let Self::Nvidia { number, is_ptx: true, .. } = *self else { return None };
        Some(if number <= 80 { [1, number, 0] } else { [0, u32::MAX - number, 0] })
    }

    /// `None` if a device of this architecture cannot run it.
    pub fn rank(&self, architecture: &str) -> Option<Rank> {
        match *self {
            Self::Nvidia { number, reach, is_ptx } => {
                let device: u32 = architecture.strip_prefix("sm_")?.parse().ok()?;
                let fits = match reach {
                    Reach::Exact => number == device,
                    Reach::Later if is_ptx => number <= device,
                    _ => number <= device && number / 10 == device / 10,
                };
                fits.then_some([u32::from(!is_ptx), number, reach as u32])
            }
            Self::Amd(ref name) => {
                let (mut features, mut device) = (name.split(':'), architecture.split(':'));
                let (own, processor) = (features.next()?, device.next()?);
                let number = processor.strip_prefix("gfx")?;
                let covers = |&(generic, numbers): &(&str, &str)| {
                    generic == own && numbers.split(' ').any(|known| known == number)
                };
                let fits = (own == processor || GENERIC.iter().any(covers))
                    && features.clone().all(|feature| device.clone().any(|has| has == feature));
                fits.then(|| [u32::from(own == processor), features.count() as u32, 0])
            }
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Nvidia { number, reach, is_ptx } => {
                let kind = if is_ptx { "compute" } else { "sm" };
                write!(f, "{kind}_{number}{}", ["", "f", "a"][reach as usize])
            }
            Self::Amd(ref name) => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Target;

    /// Those that fit, best first.
    fn choices<'a>(architecture: &str, names: &'a str) -> String {
        let rank = |name: &'a str| {
            let target = Target::nvidia(name, name.starts_with("compute"));
            Some((target.unwrap_or(Target::Amd(name.into())).rank(architecture)?, name))
        };
        let mut ranked: Vec<_> = names.split_whitespace().filter_map(rank).collect();
        ranked.sort();
        ranked.iter().rev().map(|choice| choice.1).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn machine_code_of_the_generation_comes_before_the_newest_ptx_not_above_the_device() {
        let all = "compute_50 compute_89 compute_90a compute_100f sm_80 sm_86 sm_90 sm_90a gfx942";
        assert_eq!(choices("sm_35", all), "");
        assert_eq!(choices("sm_80", all), "sm_80 compute_50");
        assert_eq!(choices("sm_89", all), "sm_86 sm_80 compute_89 compute_50");
        assert_eq!(choices("sm_90", all), "sm_90a sm_90 compute_90a compute_89 compute_50");
        assert_eq!(choices("sm_103", all), "compute_100f compute_89 compute_50");
        assert_eq!(choices("sm_120", all), "compute_89 compute_50");
        assert_eq!(choices("x86_64", all), "");
    }

    #[test]
    fn amd_code_must_agree_on_the_features_that_it_names() {
        let all = "gfx9-4-generic gfx942 gfx942:xnack+ gfx942:xnack- gfx11-generic gfx90a sm_90";
        let mi300 = "gfx942:sramecc+:xnack-";
        assert_eq!(choices(mi300, all), "gfx942:xnack- gfx942 gfx9-4-generic");
        assert_eq!(choices("gfx1101", all), "gfx11-generic");
        assert_eq!(choices("gfx1201", all), "");
    }
}
