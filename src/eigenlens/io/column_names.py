"""What a column's name says about its role."""

import re
from collections.abc import Callable


def _whole_name(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern).fullmatch


_CLASSES = (
    "class|classes|label|labels|target|group|type|category|species|code|batch|cluster|cultivar"
    "|variety|treatment|condition|outcome|diagnosis|plate|site|sex|gender|subject|replicate|fold"
    "|cohort|region|wave"
)
_CALENDAR = r"((model|fiscal|survey|calendar)[ _.]?)?(year|yr|yyyy)|jahr|année|año"
# A count or a rate is a measurement, whatever it counts.
_AMOUNT = r"(?!(n|no|nr|num|number|count|total)[ _.])(?!.*(?<![a-z])(per|of)[ _.])"

# Run together with "id". Any word will not do, or LIPID and COVID would be ids.
_IDENTIFIED = (
    "case|hh|household|pat|patient|subj|subject|resp|respondent|person|participant|ind|indiv"
    "|student|school|sample|study|user|customer|row|obs|record|station|site|geo|object|gene"
)
# What a panel follows. Words that may stand for an amount, such as family or city, are left out.
_UNITS = (
    "county|district|state|province|country|municipality|commune|community|village|region|tract"
    "|firm|company|station|site|cluster|school|subject|subj|patient|participant|respondent"
    "|individual|student|animal"
)
# As in PID and townid. The initials of aid, bid, FID, kid, lid and mid are left out.
_KEYS = (
    rf"(.*[ _.])?([c-eg-jn-z]|uu|{_UNITS}|child|family|city|town|store|parcel|sch|dist)id|.*code"
)

is_id_name = _whole_name(
    rf"(?i:(.*[ _.]|{_IDENTIFIED})?id|row[ _.]?names?|seqn|fips|zip(code)?"
    r"|(.*(?<!to)[ _.])?date)|.*[a-z](Id|ID)"
)
may_be_id_name = _whole_name(r"(?i).*(id|key|code|[ _.](no|nr|num|number)\.?)")
is_key_name = _whole_name(rf"(?i){_AMOUNT}({_KEYS})")
is_unit_name = _whole_name(rf"(?i){_AMOUNT}({_KEYS}|({_UNITS}|obs)([ _.]?n[or]\.?)?|nr)")
is_code_name = _whole_name(rf"(?i){_AMOUNT}(.*[ _.])?code")
is_counter_name = _whole_name(
    r"(?i)index|idx|row|obs|run|trial|rep|(.*[ _])?(no|nr)\.?|#|serial.*|unnamed: 0|column 1"
)
is_year_name = _whole_name(rf"(?i){_CALENDAR}")
is_class_name = _whole_name(
    rf"(?i:{_AMOUNT}(.*[ _.])?({_CLASSES})|{_CALENDAR}|month|y)"
    r"|[A-Za-z]*[a-z](Class|Label|Group|Type|Code|Batch)"
)
is_chromosome_name = _whole_name(r"(?i)#?(chr|chrom|chromosome|seqnames?)([ _.]name)?")
is_annotation_name = _whole_name(
    r"(?i)((gene|tx|chrom|feature|transcript|exon|effective|eff|sequence|protein)[ _.]?)?"
    r"(start|end|stop|length|len|width|strand|pos|position|gc([ _.]content)?|entrez.*|g?weight"
    r"|mol\. weight.*|m/?z|rt|(row )?retention time|row m/z)([ _.](position|bp))?"
)
# Search engines for spectra write several columns a sample. The first of these kinds is preferred.
QUANTITIES = [
    _whole_name(rf"(?i){pattern}")
    for pattern in (
        "lfq intensity .+|.+ maxlfq intensity",
        "reporter intensity corrected .+",
        "intensity .+|.+ peak area",
    )
]
UNCOUNTED_READS = (
    r"^(__[a-z_A-Z]+|N_(unmapped|multimapping|noFeature|ambiguous))$"  # HTSeq's, STAR's
)
is_spectral_name = _whole_name(
    r"(?i)(.*\W)?(wave[ _.]?(length|number|no)s?|wl|lambda|λ|nm|[µu]m|cm\^?-1|cm⁻¹|1/cm|ppm|m/?z"
    r"|(raman|chemical)[ _.]?shift|frequency|freq|hz|energy|k?ev|2[ _-]?theta|2θ)([\W_].*)?"
)
DATE_PARTS = {  # with their greatest values; the first two make the others parts of a date
    _whole_name(rf"(?i)#?({_CALENDAR}|yy)"): 2200,
    _whole_name(r"(?i)month|mon|mm"): 12,
    _whole_name(r"(?i)day|dd|doy|jday|day[ _.]of[ _.]year"): 366,
    _whole_name(r"(?i)quarter|qtr|week|hour|hh|minute|second|mm( \(2\))?"): 60,
}
is_time_name = _whole_name(r"(?i)t|.*(time|date|year|month|day|hour|period|second|minute|age).*")
