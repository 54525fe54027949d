"""Synonyms, each with the surroundings in which the word has that sense and no other.

A word with no entry is never replaced, so technical terms are safe. `before` and `after` are patterns for the text on
each side of the word; a sentence's start reads as a line break.
"""

from __future__ import annotations

from dataclasses import dataclass

from confprobench_hf.perturb.english import (
    AUXILIARIES,
    COLOURS,
    DETERMINERS,
    NUMBER_WORDS,
    PEOPLE,
    PREPOSITIONS,
    SUBORDINATORS,
    either,
)
from confprobench_hf.perturb.masking import HIDDEN


@dataclass(frozen=True)
class Entry:
    words: str
    """What is replaced; `|` parts alternatives, here and in `synonyms`."""
    synonyms: str
    before: str = ""
    after: str = ""
    not_before: str = ""
    unless: str = ""
    """Words anywhere in the problem that show the word to be a technical term there."""
    stiff: bool = False
    """Correct but unusual: used only in a step where nothing else can be replaced."""


DET = either(DETERMINERS)
NUMBER = rf"(?:\$?\d[\d.,]*|{either(NUMBER_WORDS)}\b)"
_START = r"\n"
_CLAUSE_START = r"(?:\n|, |; |\b(?:and|but|so) )"
_ADVERB = r"(?:(?:first|now|then|next|also|just|simply|still|therefore|thus) )?"
_WE = rf"\b(?:we|i|you|we'll|let's|let us) {_ADVERB}(?:(?:can|will|must|should|need to|have to|want to) )?{_ADVERB}"
_SOLVER = rf"(?:{_WE}|{_CLAUSE_START}(?:in order )?to |\n{_ADVERB}|\n\w+, |\b(?:and then|possible to|used to|us) )"
_BE = r"\b(?:is|are|was|were|be|been) "
_OBJECT = rf" (?:{DET}\b|{NUMBER}|{HIDDEN})"
_SUBJECT = rf" (?:{DET}\b|(?:we|i|you|he|she|it|they|there)\b|{HIDDEN}|(?-i:[A-Z]))"
_END = r"(?:[.,:;]|$)"
_ASKED = r" (?:the|how|what|which|whether|its|their|his|her|each)\b"
_FIGURE = r"\b(?:image|picture|photo|photograph|figure|diagram|drawing|scene) "
_TOOL = r" (?:the|this|these|a|\w+'s)(?: [\w'’-]+){0,3} (?:formula|theorem|law|rule|method|identity|principle)s?\b"
_COMPARATIVE = "(?:higher|lower|greater|larger|smaller|stronger|weaker|highest|lowest|greatest)"
_PROPERTY = "(?:mass|length|radius|volume|area|speed|charge|resistance|concentration|temperature|density|height|width)"
_GARMENT = "(?:suit|dress|shirt|t-shirt|uniform|jacket|coat|outfit|costume|wetsuit|sweater|jersey|robe|gown|clothes)"
_HANDLE = "(?:bat|racket|racquet|controller|gun|knife|sword|stick|pole|rope|handle|hammer|umbrella|club|remote)s?"
_OPTICS = "lens lenses mirror mirrors focal virtual magnification reflection transformation mapping kernel preimage"
_MECHANICS = f"{_OPTICS} mass force forces velocity acceleration momentum friction class python java verb"
_GENETICS = "allele alleles genotype pedigree gene genes offspring carrier recessive dominant node tree"
_NOT_THIS = r"\b(?:not|n't|only|just|simply|partly|is|was|it's|be) "
_PLAIN_VERB = "(?:calculate|compute|find|determine|add|subtract|multiply|divide|solve|substitute|simplify|use|convert)"
_PROCEDURE = rf",? (?:we|let's|let us|{_PLAIN_VERB}|to {_PLAIN_VERB})\b"

PHRASES = (
    Entry("so", "therefore|thus|hence", _START, rf"(?:,(?! let| what| how| to )|(?! that| much| many){_SUBJECT})"),
    Entry("so", "and therefore|and thus|and hence", ", ", rf"(?! that){_SUBJECT}"),
    Entry("therefore", "thus|hence|consequently", _CLAUSE_START),
    Entry("therefore", "thus", r"[a-z] "),
    Entry("thus", "therefore|hence|consequently", r"(?:\n|; |\band )", r"(?! far| \w+ing\b)"),
    Entry("thus", "therefore", rf"(?:{_BE}|\bwe )", "(?! far)"),
    Entry("hence", "therefore|thus", _CLAUSE_START, rf"(?:,|{_SUBJECT}.* (?:is|are|has|have)\b| {HIDDEN})"),
    Entry("consequently|as a result|accordingly", "therefore|thus", _START, "(?! of)"),
    Entry("however", "that said", _START, ","),
    Entry("nevertheless", "nonetheless"),
    Entry("next", "then", _START, _PROCEDURE),
    Entry("then|now", "next", _START, rf"(?! we (?:have|get|know|can see|see|obtain|are))(?!, we (?:have|get|know|can see|see|obtain|are)){_PROCEDURE}"),
    Entry("finally", "lastly", _START, ","),
    Entry("lastly", "finally", _START),
    Entry("additionally|in addition|also", "furthermore|moreover", _START, ","),
    Entry("furthermore|moreover", "in addition|additionally", _START, ","),
    Entry("similarly", "likewise", _START, ","),
    Entry("likewise", "similarly", _START, ","),
    Entry("for example", "for instance", "", ","),
    Entry("for instance", "for example", "", ","),
    Entry("on the other hand", "by contrast", _CLAUSE_START, ","),
    Entry("in other words", "put differently", _START, ","),
    Entry("because", "since", "", rf"(?! of){_SUBJECT}", not_before=rf"(?:{_NOT_THIS}|(?:\bnot|n't) [^,\n]*)"),
    Entry("since", "because", r"(?:\n|, |\()", rf"(?! the (?:start|beginning|last|end)\b){_SUBJECT}[^,.]* \w"),
    Entry("given that", "since|because", _START, _SUBJECT),
    Entry("due to", "owing to|because of", "", rf" (?:{DET}\b|\w+(?:tion|ity|ing)\b)", rf"(?:{_BE}|ly |\w+ion |force |field |pressure |energy )"),
    Entry("due to", "attributable to", _BE, rf" {DET}\b"),
    Entry("because of", "owing to", not_before=_NOT_THIS),
    Entry("while", "whereas", ", ", rf"{_SUBJECT}[^,.]* (?:is|are|has|have|contains) (?!\w+ing\b)"),
    Entry("whereas", "while"),
    Entry("while", "whilst", not_before=r"\b(?:a|the|short|little|long) ", stiff=True),
    Entry("although", "though|even though", _START),
    Entry("based on", "on the basis of", _CLAUSE_START, r" [^,.]+,"),
    Entry("according to", "as stated in", "", r" the (?:problem|question)\b(?! statement)"),
    Entry("in order to", "so as to"),
    Entry("each other", "one another"),
    Entry("one another", "each other"),
    Entry("need to", "have to|must", rf"(?:\n|, |\bso |\band )(?:we|i|you) {_ADVERB}", r" (?!not)[a-z]"),
    Entry("needs to", "has to", r"[a-z] ", r" (?!not)[a-z]", not_before=rf"\b(?:{DET}|only|who|\w+'s) "),
    Entry("must", "have to", r"\b(?:we|you) ", r" (?!not|have)[a-z]"),
    Entry("may", "might", r"(?<!\bwe)(?<!you) ", r" (?:be|have|not be)\b"),
    Entry("might", "may", r"[a-z] ", r" (?!not|as well|of\b)[a-z]", not_before=rf"\b{DET} "),
    Entry("approximately", "roughly"),
    Entry("roughly", "approximately", "", rf" (?:{NUMBER}|{HIDDEN}|equal|the same)"),
    Entry("exactly", "precisely"),
    Entry("likely", "probably", r"\b(?:is|are|was|were|will|would)(?: most)? ", r" (?!to\b|that\b|because)\w"),
    Entry("probably", "likely", r"\b(?:is|are|was|were|will|would) "),
    Entry("perhaps|maybe", "possibly"),
    Entry("possibly", "perhaps", not_before=r"\b(?:can|could|cannot|not|n't) "),
    Entry("typically|generally", "usually|normally", not_before=r"\b(?:more|most) ", after="(?! speaking| distrib)"),
    Entry("usually", "typically|normally", after="(?! distrib)"),
    Entry("often", "frequently"),
    Entry("frequently|commonly", "often", after="(?! known| called)"),
    Entry("mainly|primarily", "chiefly"),
    Entry("completely", "entirely", after=r" (?:covered|different|filled|visible)"),
    Entry("entirely", "completely", after=r" (?:covered|different|filled|visible)"),
    Entry("quickly", "rapidly"),
    Entry("nearly", "almost", not_before=r"\b(?:not|very|more|most) "),
    Entry("almost", "nearly", after=r" (?!no|never|any|certain|sure)"),
    Entry("slightly", "marginally", after=r" (?:more|less|\w+er)\b"),
    Entry("significantly", "considerably", after=r" (?:more|less|\w+er)\b", unless="statistically hypothesis test"),
    Entry("originally", "initially"),
    Entry("initially", "originally", r"\b(?:he|she|they|were|was|had) "),
    Entry("currently", "presently"),
    Entry("clearly", "plainly"),
    Entry("in total", "altogether", after=_END),
    Entry("altogether", "in total", rf"{NUMBER}(?: \w+)? ", _END),
    Entry("next to", "beside", after=rf" (?:{DET}|him|her|it|them)\b", not_before=r"\b(?:the|right|directly) "),
    Entry("beside", "next to", after="(?! the point)"),
    Entry("near", "close to", after=rf" (?:{DET}|him|her|it|them)\b", not_before=rf"\b(?:{DET}|or) "),
    Entry("on top of", "atop", after=r" (?:the|a|an)\b", unless="cost pay pays paid price fee"),
    Entry("inside", "within", after=r" (?:the|a|an)\b", not_before=rf"\b(?:{DET}|go|goes|going|went) "),
    Entry("underneath", "beneath", after=_OBJECT),
    Entry("beneath", "underneath", after=_OBJECT),
    Entry("towards", "toward", stiff=True),
    Entry("in the middle of", "in the center of", after=r" (?:the|a) (?:image|picture|room|field|table|street|road)\b"),
    Entry("a lot of|lots of", "plenty of", not_before=r"(?:\bnot|n't|quite|such) (?:\w+ )?"),
    Entry("many", "numerous", after=r" (?!more|less|fewer|times|as\b)[a-z]+s\b", not_before=r"\b(?:how|as|so|too|not|that|this|ly) "),
    Entry("several", "multiple", after=r" (?!more|hundred|thousand|million|dozen|of\b)[a-z]"),
    Entry("type of", "kind of", rf"\b(?:{DET}|same|what|which|common) "),
    Entry("types of", "kinds of", rf"(?:\b(?:{DET}|different|various)|{NUMBER}) "),
    Entry("kind of", "type of", r"\b(?:a|the|this|some|same|what|which) "),
    Entry("is visible|are visible", "can be seen", after=r"(?:[.,]| (?:in|on|at|near|behind)\b)", unless="light spectrum"),
    Entry("located", "situated", _BE),
    Entry("situated", "located", _BE),
    Entry("positioned", "placed", _BE),
    Entry("placed", "positioned", _BE, r" (?:on|in|at|near|next|beside|between|under|above|behind) (?:the|a|an|top|front|to)\b"),
    Entry("filled with", "full of", r"\b(?:is|are) ", r" (?!\d)", unless="liters litres gallons volume rate"),
    Entry("covered with", "covered in", after=r" (?:snow|grass|water|ice|sand|mud|fur|dust|leaves|trees|clouds)\b"),
    Entry("covered in", "covered with", after=r" (?:snow|grass|water|ice|sand|mud|fur|dust|leaves|trees|clouds)\b"),
    Entry("made up of", "composed of", _BE),
    Entry("composed of", "made up of", _BE),
    Entry("consists of", "is made up of", after=rf" (?!\w+ing\b)", not_before=r"ly "),
    Entry("depends on", "is dependent on", not_before=r"\b(?:\w+ly|also|all) "),
    Entry("taken", "captured", rf"{_FIGURE}(?:\w+ ){{1,3}}", r" (?:in|at|during|on|from)\b"),
    Entry("shown", "displayed", rf"(?:{_BE}|\bas )", rf" (?:in|on) the{' '}(?:image|picture|figure|diagram|graph|table|chart)\b"),
    Entry("given", "provided", r"\bthe ", r" (?:information|data|values|options|choices|image)\b"),
    Entry("provided", "given", r"\b(?:the|information|data) ", r"(?: (?:information|data|image|in)\b|[.,])"),
    Entry("needed", "required", rf"(?:{_BE}|\b(?:time|amount|number|energy|money|information) )", r"(?: (?:to|for|is)\b|[.,:])"),
    Entry("required", "needed", r"\b(?:time|amount|number|energy|money|information) ", r"(?: (?:to|for|is)\b|[.,:])"),
    Entry("wearing", "dressed in", after=rf" an? (?:[a-z-]+ ){{0,2}}{_GARMENT}(?:\.|$| and (?:is|has)\b)"),
    Entry("wearing", "sporting", after=r" (?:an? |glasses|sunglasses)", not_before=r"\b(?:by|of|from|not) ", stiff=True),
    Entry("holding", "gripping", after=rf" an? (?:[a-z]+ )?{_HANDLE}(?:[.,]|$| (?:in|and|with)\b)"),
    Entry("sitting", "seated", rf"\b(?:{either(PEOPLE)}|he|she) (?:is |are )?", r" (?:on|at|in|next|beside|near|around)\b"),
    Entry("sleeping", "asleep", r"\b(?:is|are|be) ", r"(?:\.| (?:on|in|under|next)\b)"),
    Entry("eating", "consuming", r"\b(?:is|are) ", r" (?:an?|some|food)\b", stiff=True),
    Entry("preparing to", "getting ready to"),
    Entry("waiting for", "awaiting", after=r" (?:the|a|an|his|her|their) [a-z]+\."),
    Entry("looks like", "resembles", after=r" an? [a-z]+(?: [a-z]+)?\.", not_before=r"\b(?:it|this|that) "),
    Entry("contains", "has", after=rf" (?:an?\b|{NUMBER}|more\b|fewer\b|{either(COLOURS)}\b)"),
    Entry("contain", "have", after=rf" (?:{NUMBER}|more\b|fewer\b|the same\b)"),
    Entry("has", "possesses", after=rf" (?:(?:an?|the) {_COMPARATIVE}|an? {_PROPERTY} of)\b", stiff=True),
    Entry("have", "possess", after=rf" (?:(?:an?|the) {_COMPARATIVE}|(?:an?|the same) {_PROPERTY})\b", stiff=True),
    Entry("gives us|gives", "yields", after=rf"(?::| (?:{HIDDEN}|-?\d[\d.,]*)(?:[.,]|$|\n))", not_before=r"\b(?:he|she|(?-i:[A-Z])\w+) "),
    Entry("yields", "gives", after=rf"(?::| {HIDDEN})"),
    Entry("means", "implies", r"\b(?:this|which) ", rf"(?: that\b|:| {HIDDEN}| (?:we|he|she|it|they|there)\b)"),
    Entry("implies", "means", r"\b(?:this|which) ", rf"(?: that\b|:| {HIDDEN})"),
    Entry("states", "says", r"\b(?:problem|question|law|theorem|rule) ", "(?: that|:)"),
    Entry("break down", "work through", after=r" the \w+ step[ -]by"),
    Entry("break down", "analyze", rf"{_WE}", r" the (?:problem|information)(?: given| provided)?[.:]"),
    Entry("follow", "take", after=r" these steps\b"),
    Entry("make sure", "ensure", after=rf"(?: that\b|{_SUBJECT})"),
    Entry("determine", "work out|establish", _SOLVER, rf"(?:{_ASKED}| {HIDDEN})"),
    Entry("find out|figure out", "determine|work out", after=_ASKED),
    Entry("work out", "calculate|determine", after=r" (?:the|how)\b"),
    Entry("find", "determine|work out", _SOLVER, rf"(?! the (?:following|same)\b){_ASKED}"),
    Entry("find", "determine", rf"{_CLAUSE_START}to ", f" {HIDDEN}"),
    Entry("get", "obtain", _WE, rf"(?::|$| {HIDDEN}| -?\d| (?:the|a|an)\b)"),
    Entry("get", "obtain", r"\bto ", rf"(?::| {HIDDEN}| the (?:total|final|number|value|answer|result|amount)\b)"),
    Entry("obtain", "get", rf"(?:{_WE}|\bto )"),
    Entry("see", "observe", _WE, r" that\b"),
    Entry("note|notice", "observe", _SOLVER, r" that\b"),
    Entry("observe", "note|notice", _SOLVER, r" that\b"),
    Entry("recall", "remember", _SOLVER, r" that\b"),
    Entry("suppose", "assume", _SOLVER),
    Entry("assume", "suppose", _SOLVER, rf"(?: that\b| {HIDDEN}| (?:we|he|she|it|they|there)\b)"),
    Entry("consider", "examine|look at", r"\blet(?:'s| us) ", r" (?:the|each)\b(?![^.]* (?:as|to be)\b)"),
    Entry("identify", "pinpoint", _SOLVER, r" the\b(?![^.]* (?:as|with)\b)", stiff=True),
    Entry("denote", "represent", rf"\blet (?:{HIDDEN}|\w) ", r" the\b"),
    Entry("represent", "stand for|denote", rf"\blet (?:{HIDDEN}|\w) ", r" the\b"),
    Entry("represents", "stands for", rf"(?:{HIDDEN}|\b\w) ", r" the\b"),
    Entry("check", "verify", _SOLVER, r" (?:that|whether|if|our|the (?:answer|result|solution))\b"),
    Entry("verify|confirm", "check", _SOLVER, r" (?:that|whether|if|our|the|this)\b"),
    Entry("using", "applying", after=_TOOL),
    Entry("plugging", "substituting", after=rf" (?:{HIDDEN}|(?:this|these|the) values?|this|these) into\b"),
)

VERBS = (
    Entry("calculate", "compute|work out", after=r"(?! (?:it|them|this|that)\b| [^.,:]* out\b|:)"),
    Entry("compute", "calculate"),
    Entry("show", "depict", _FIGURE, rf"(?! the \w+ (?:is|are|has)\b){_OBJECT}"),
    Entry("show", "display", r"\b(?:graph|table|chart|plot) ", rf"(?![^,.]* (?:is|are|has|have)\b){_OBJECT}"),
    Entry("show", "reveal", r"\b(?:this|which|graph|table|chart|figure|diagram|image|picture) ", r" that\b"),
    Entry("depict", "show", after=_OBJECT),
    Entry("suggest", "indicate", after=r" (?:that|a|an)\b", not_before=r"\b(?:i|we|he|she|they|would) "),
    Entry("indicate", "show", after=r" that\b"),
    Entry("appear", "seem", after=r" (?:to (?:be|have)|that)\b"),
    Entry("seem", "appear", after=r" (?:to|that)\b"),
    Entry("conclude", "deduce|infer", after=r" that\b"),
    Entry("infer|deduce", "conclude", after=r" that\b"),
    Entry("analyze|analyse", "examine", after=_OBJECT),
    Entry("examine", "inspect", after=_OBJECT),
    Entry("use", "apply", _SOLVER, _TOOL),
    Entry("use", "employ", _WE, r" (?:the|this|these|a)\b", stiff=True),
    Entry("apply", "use", after=rf"(?![^.]* to\b){_TOOL}"),
    Entry("start", "begin", after=r" (?:by|with|to|at|from)\b", not_before=r"\b(?:head|from|fresh|at|of) "),
    Entry("begin", "start", after=r" (?:by|with|to|at|from)\b", not_before=r"\bto "),
    Entry("buy", "purchase", after=_OBJECT),
    Entry("purchase", "buy", after=_OBJECT),
    Entry("choose", "select", after=_OBJECT, unless="binomial"),
    Entry("select", "choose", after=_OBJECT),
    Entry("want", "wish", after=r" to\b"),
    Entry("try", "attempt", after=r" to\b"),
    Entry("need", "require", r"\b(?:we|he|she|they|it) ", _OBJECT),
    Entry("require", "need", r"\b(?:we|he|she|they) ", rf"(?![^.]* to\b){_OBJECT}"),
    Entry("happen", "occur", after=r"(?:[.,]| (?:when|at|in|because|if|during)\b)"),
    Entry("occur", "happen", r"\b(?:this|which) ", r" (?:when|because|if)\b"),
    Entry("result in", "lead to", r"(?:\b(?:this|which|will|would|may|can)|,) "),
    Entry("lead to", "result in", r"(?:\b(?:this|which)|,) ", r" (?:an?|\w+ion)\b(?! (?:door|room|house|building)\b)"),
    Entry("remain", "stay", after=r" (?:the same|constant|unchanged)\b"),
    Entry("stay", "remain", after=r" (?:the same|constant|unchanged)\b"),
    Entry("finish", "complete", after=r" (?:the|his|her|their) (?:job|task|work|race|project|course|homework)\b"),
    Entry("talk", "speak", after=r" (?:to|with|on the phone)\b"),
    Entry("travel", "cover", after=r" (?:a (?:total )?distance of|[\d.,]+ (?:miles|km|kilometers|meters|m)(?:\.| in\b))"),
    Entry("allow", "permit", after=r" (?:us|them|him|her|it) to\b"),
    Entry("create", "produce", after=r" an?\b"),
)

NOUNS = (
    Entry("image", "picture", unless=_OPTICS, after="(?! of (?:the|a) (?:point|function|set|line)\\b)"),
    Entry("picture", "image", unless=_OPTICS),
    Entry("photo", "photograph"),
    Entry("photograph", "photo"),
    Entry("figure", "diagram", r"\b(?:in|from) the ", r"(?:[.,]| (?:is|are|shows|we)\b)"),
    Entry("figure", "diagram", r"\bthe ", r" (?:shows|gives|marks|labels|indicates)\b"),
    Entry("diagram", "illustration|drawing", r"\bthe "),
    Entry("graph", "plot", r"\b(?:(?:from|on) the |\nthe )", r"(?:[.,]| shows\b)", unless="vertices edges story land"),
    Entry("problem", "question", r"\bthe ", r" (?:states|asks|says|gives|tells)\b"),
    Entry("question", "problem", r"\bthe ", r" (?:states|asks|says|gives|tells)\b"),
    Entry("object", "item", unless=_MECHANICS),
    Entry("item", "object", unless="cost costs price buy buys bought list menu sold"),
    Entry("person", "individual", unless=_GENETICS, not_before=r"\b(?:per|in|first|third) "),
    Entry("child", "kid", unless=_GENETICS, stiff=True),
    Entry("kid", "child", unless="goat goats"),
    Entry("man", "gentleman", unless=_GENETICS, stiff=True),
    Entry("woman", "lady", unless=_GENETICS, stiff=True),
    Entry("student", "pupil", unless="college university eye", stiff=True),
    Entry("car", "automobile", unless="train trains cable toy toys coaster elevator", stiff=True),
    Entry("bicycle", "bike"),
    Entry("airplane", "aeroplane", stiff=True),
    Entry("couch", "sofa"),
    Entry("sofa", "couch"),
    Entry("store", "shop", unless="energy glycogen data"),
    Entry("shop", "store", unless="repair"),
    Entry("luggage", "baggage"),
    Entry("trash", "garbage"),
    Entry("garbage", "trash"),
    Entry("movie", "film"),
    Entry("pants", "trousers"),
    Entry("fridge", "refrigerator"),
    Entry("refrigerator", "fridge", unless="carnot heat"),
    Entry("trip", "journey"),
    Entry("journey", "trip"),
    Entry("option", "choice", unless="stock call put"),
    Entry("choice", "option", r"\b(?:correct|best|answer) "),
    Entry("mistake", "error"),
    Entry("method", "approach", r"\b(?:this|another) "),
    Entry("goal", "aim", r"\bour "),
    Entry("aspect", "facet", after=r" of\b"),
)

ADJECTIVES = (
    Entry("big", "large", after=r" (?!brother|sister|toe|bang|deal|day|game|picture|cat)"),
    Entry("large", "big", r"\b(?:a|the) ", r" (?!intestine|subunit|number|amount|quantity|extent|sample|value|part)"),
    Entry("small", "little", r"\b(?:a|the) ", r" (?:boy|girl|child|dog|cat|bird|boat|house|table|box|town|bowl|toy)\b"),
    Entry("entire", "whole", r"\b(?:the|his|her|its|their) ", r" (?!function|number)"),
    Entry("whole", "entire", r"\b(?:the|his|her|its|their) ", r" (?!number|part|of\b|milk|wheat|grain|note)"),
    Entry("additional", "extra"),
    Entry("extra", "additional", r"\b(?:the|an) ", r" (?!large|small|virgin|time)"),
    Entry("enough", "sufficient", r"\b(?:has|have|is|not) ", r" (?:information|money|time|energy|evidence|space)\b"),
    Entry("main", "primary", after=r" (?:event|focus|subject|reason|purpose|goal|object|idea|activity|color|feature)\b(?<!color)"),
    Entry("specific", "particular", r"\b(?:a|any|this) ", r" (?!heat|gravity|volume|charge|rotation|activity|latent)"),
    Entry("previous", "preceding", after=r" (?:step|day|week|month|year|term|result|equation)s?\b"),
    Entry("difficult", "hard", after=r" to\b"),
    Entry("happy", "cheerful", r"\b(?:look|looks|appear|appears|seem|seems|a) ", r"(?! (?:to|with|about|that)\b)"),
    Entry("shiny", "glossy", unless="metal metallic matte"),
)

NOUN_BEFORE = rf"""(?:\b(?:{DET}|{either(COLOURS)}|other|same|different|young|old|small|large|big|tiny|remaining|given|of
    |correct|best|answer|metallic|matte|shiny|entire|whole|first|second|more)|{NUMBER}|\n)[ ]?""".replace("\n    ", "")
NOUN_AFTER = rf"""(?:[.,:;)]|$|\ ?'s\b|\ (?:{either(AUXILIARIES | PREPOSITIONS | SUBORDINATORS)}|and|or|we|there|left
    |[a-z]+ing|[a-z]+ed|shown|shows|depicts|contains|appears|seems|features|states|asks|says|gives|tells|looks|suggests
    |remain|remains|takes|marks|labels|indicates)\b)""".replace("\n    ", "")
