"""The parts that rules are built from: each is one idea, in all its usual words."""


def gap(words: int) -> str:
    """Up to so many words between two others.

    Counting words keeps the parts of one path from being read as a sentence, and needs far fewer
    states of the matcher than counting characters.
    """
    return rf"[^\w\s/]* +(?:\S+ +){{0,{words}}}[(\['\"]?"


def http(status: str) -> str:
    """An HTTP status, as curl, wget, Python, Java, R, Node, Pelican and Globus word it."""
    return (
        r"(?:returned error|(?:\w*H|h)ttp(?:/[\d.]+|error| error| status| response)?(?: code| was)?"
        r"|status(?: ?code)?|server (?:returned|responded with)|response(?: code)?|apierror"
        r"|an error occurred|awaiting response\.*)"
        rf"[ :=(\['\"]+(?:{status})\b|(?-i:ERROR) (?:{status}):|(?:\d{{4}}|://\S+): (?:{status}): "
        rf"|\b(?:{status}) (?:client|server) error"
    )


URL = r"\b[a-z][a-z0-9+]*://"
CANNOT = (
    r"(?:can ?not|can.?t|could ?not|couldn.?t|did not|(?:unable|not able|fail(?:ed|s|ure)?) to)"
)
ABSENT = (
    r"(?:(?:\bnot|(?:is|was|could|ca)n't) (?:be |been )?(?:found|located|present)"
    r"|cannot be (?:found|located)|(?:\bnot|do(?:es)?n'?t) (?:seem to |appear to )?exists?\b"
    r"|(?:is|are) missing|non-?existent|no longer exists)"
)
# The C library's words, in the languages that execute hosts are most often set to.
NO_SUCH_FILE = (
    r"(?:no such file|datei oder verzeichnis nicht gefunden|aucun fichier ou dossier"
    r"|no existe el (?:fichero|archivo)|file o directory non esistente|\W*没有那个文件)"
)
EXCEPTION = r"^(?:\[rank\d+\]: |exception in thread \S+ |caused by: |uncaught )?[\w.$:]*"
SHELL = r"(?:(?:^|/)-?(?:ba|da|z|k|t?c)?sh(?:\[\d+\])?:(?: ?\d+:)? |(?:: line \d+|: \d+|\[\d+\]): )"


def about(topic: str) -> str:
    """A line that says that something failed, and has a word that is no part of a name."""
    failure = rf"(?:(?:\w*E|e)(?:rror|xception)|fatal|problems?|fail(?:ed|ure|s)?|{CANNOT})\b"
    return rf"{failure}.* {topic}[.,:!]?(?: |$)|(?:^|\W* ){topic} (?:.* )?{failure}"
