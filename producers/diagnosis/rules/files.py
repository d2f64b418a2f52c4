"""What programs print when a file is not there."""

from condorwatch.producers.diagnosis.rules.phrases import ABSENT, CANNOT, NO_SUCH_FILE, URL, gap
from condorwatch.producers.diagnosis.rules.table import Rule, Weight

FINAL, VAGUE, ECHO, NOISE = Weight.FINAL, Weight.VAGUE, Weight.ECHO, Weight.NOISE
SYMPTOM = Weight.SYMPTOM

# The commands with which a wrapper collects its program's results.
_FILE_TOOL = (
    r"^(?:/\S+/)?\s*(?:cp|mv|ls|du|cat|tar(?: \(child\))?|gzip|bzip2|xz|zip|chmod|stat|md5sum"
    r"|sha\d+sum|rsync|scp|xrdcp|gfal-copy|hadd)(?: error| warning)?:"
)
_FILE = (
    r"(?:file(?: ?name)?|path|director(?:y|ies)|dir|folder|\bdataset|\bcheckpoint|\bdatabase"
    r"|\barchive|\bresource|\breplica|object store)(?:s|\(s\))?\b"
)
_NAME = r"(?:[^\s,'\"]*/[^\s,'\":]*|[^\s,'\"]+\.[a-z]\w{0,4}\b)"
# Things inside a file or a program, which are reported missing in the same words as files.
_PART = (
    r"\b(?:key|column|attribute|field|branch|tree|histogram|variable|table|group|label|class"
    r"|function|method|symbol|option|parameter|contig|chromosome|sample|tag|section|layer|node"
    r"|relation|role|user|environment|element|item|name|value|sheet|channel|job)s?"
)

# fmt: off
FILES = (
    Rule("exit_code", True,
         rf"{CANNOT} (?:create|touch|make|write|save) .*no such file"
         r"|(?:for|to) (?:writing|write).*no such file|save file into a non-existent directory",
         VAGUE, "The directory that the job writes to does not exist: create it first."),
    Rule("exit_code", True, r"truncated file|file signature not found", FINAL),
    Rule("missing_input", True,
         r"file (?P<subject>\S+) can ?not be opened.*no such file|cannot change working directory"),
    Rule("exit_code", None,
         rf"^(?:/\S+/)?(?:rm|rmdir): |{CANNOT} (?:unlink|remove|delete) .*no such file", ECHO),
    Rule("missing_input", True, rf"{_FILE_TOOL}.*(?:{NO_SUCH_FILE}|no match)", SYMPTOM),
    Rule("exit_code", None,
         rf"{_FILE_TOOL}.*(?:missing (?:\w+ ){{0,2}}operand|cowardly refusing|nothing to do"
         r"|name not matched)", SYMPTOM),
    Rule("missing_input", True,
         rf"{NO_SUCH_FILE}|\w*FileNotFound|NoSuchFile|\bENOENT\b|errno 2\]|no such directory"
         r"|NotADirectoryError|^zsh:.* no matches found: "
         r"|system cannot find the (?:file|path)"),

    # From here on the words are a program's own, so the rules are loose.
    Rule("exit_code", None,
         r"from scratch|skipping\b|using (?:the )?(?:default|built-?in)|will be created"
         r"|(?:^|\W*[,.;:-] )(?:creating\b|starting (?:a?fresh|anew|a new|over|from))|exist yet"
         rf"|(?:(?-i:INFO)\b|^note:|optional ).*(?:{ABSENT}|\bno .*found)", NOISE),
    Rule("exit_code", None,
         rf"{_PART}(?: name| id)?:? (?:['\"]?[^\s/'\"]\S* )?"
         rf"(?:was |is |does |do |could )?{ABSENT}"
         rf"|{CANNOT} (?:find|locate) (?:the |an? |any )?{_PART}\b(?:$|:| [^fd])", VAGUE),
    Rule("exit_code", None,
         r"open\w* .*: (?:too many levels of symbolic links|is a directory|invalid argument"
         r"|file name too long|(?:text file|device or resource) busy|bad file descriptor"
         r"|resource temporarily unavailable|file exists|(?:unknown|invalid) (?:file )?format)\W*$"
         # A library that reads the format reported this, so the file is there.
         r"|open\w* .*\b(?:netcdf|hdf5?|zlib|gzip|sqlite)(?: error)? ?[:=] ",
         VAGUE),
    Rule("missing_output", True,
         rf"missing output file|\boutput file{gap(2)}(?:{ABSENT}|not (?:created|produced))"
         r"|MissingOutputException", ECHO,
         "A step of the job did not write its output: read what it printed before that line."),
    Rule("missing_input", True,
         rf"(?:\w*{_FILE}|\binputs?){gap(6)}{ABSENT}"
         rf"|{_NAME}\W* (?:\w+ )?{ABSENT}|non-?existent {_FILE}"
         rf"|{CANNOT} (?:find|locate|stat) (?:or open )?(?:(?:\S+ ){{0,3}}\S*{_FILE}"
         rf"|(?:\S+ )?input|(?:\w+ ){{0,3}}['\"]?(?P<subject>{_NAME}))"
         rf"|\bno (?:\S+ ){{0,3}}\w*{_FILE} (?:were |was )?(?:found|match|exist|to open)"
         r"|missing (?:required )?(?:(?:input )?files?\b|inputs?(?:$|:| (?:data|dir)))"
         rf"|(?:not|does ?n't) (?:contain|have) (?:\w+ ){{0,2}}files? {_NAME}"
         r"|MissingInputException|DataIdentifierNotFound|no files in .*cache|no urls matched"
         r"|found 0 files|no (?:images|videos|inputs|data) (?:were |was )?found (?:in|at) \S*/"
         rf"|{_FILE} (?:\S+ )?(?:is )?(?:(?:empty or )?missing(?:\W*$|[:.!] )|not accessible)"
         r"|(?:^|\W*: )['\"][^'\"]+['\"] does not exist|invalid (?:input |file ?)?path: "
         r"|is not an? (?:regular |valid |existing )?(?:file|directory|path)\b|file named"
         r"|no rule to make target|macro \S+ not found|\w*FileOpenError"),
    Rule("transfer", None, rf"(?:{CANNOT}|error) open(?:ing)?{gap(3)}{URL}", ECHO),
    Rule("exit_code", None,
         rf"(?:{CANNOT}|error) open(?:ing)? (?:(?:the )?(?:output|log)|.* for (?:writ|output))",
         ECHO),
    Rule("missing_input", None,
         r"error in (?:(?:gz|bz)?file|read\w*)\(.*cannot open the connection"
         r"|^\s+cannot open (?:the )?connection$|can't open/read file"
         rf"|(?:{CANNOT}|error(?: while| in)?) open(?:ing)?:? "
         rf"(?:(?:\w+ ){{0,3}}\w*(?:{_FILE}|input)"
         r"|\S*file\w*=|\S+ for reading|\S+\.[a-z]\w{0,4}\W*$)"
         rf"|{_FILE} (?:\S+ )?(?:could |can ?)not be opened|^curl: \(26\)", ECHO),
)

# Where the name of a file or URL stands in a message, for rules that do not capture it.
SUBJECTS = (
    rf"(?P<subject>{URL}[^\s'\"<>|)]*[^\s'\"<>|):;,.])",
    r"(?:no such file or directory|permission denied|not exist|not found|NoSuchFileException"
    r"|\w*AccessDeniedException)[:,](?: (?:open|stat|scandir))? +[,'\"]?"
    r"(?P<subject>[^'\"\s]*[/.][^'\"]*)['\"]?$",
    r"(?:no such file or directory|permission denied) \[(?P<subject>[^\]]+)\]",
    r"(?:^|[\s:(=])['\"`]"
    r"(?P<subject>[^'\"]*[/.][^'\"]*)['\"]",
    r"(?:^|[\s:(=])['\"`](?P<subject>[^'\"]+)['\"](?:$|: )",
    r"(?P<subject>[^\s:]*[^\s:\d][^\s:]*)(?:: cannot \w+|: open failed)?(?: ?:|;"
    rf"| \() ?(?:{NO_SUCH_FILE}|permission denied)",
    r"(?P<subject>[^\s:(]*[/.][^\s:)]*)\)? (?:does not exist|doesn't exist|(?:was )?not found"
    r"|is missing)",
    r"(?P<subject>[^\s:]+) is not a \w* ?file",
    r"missing \w* ?file:? (?P<subject>\S+)",
    r"(?:^|\s)(?P<subject>\.{0,2}/[^\s:;,]+)[^/]*$",
)
# fmt: on
