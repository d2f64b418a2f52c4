"""Messages that are the same in a job's output and in HTCondor's reasons."""

from condorwatch.producers.diagnosis.rules.phrases import ABSENT, CANNOT, gap, http
from condorwatch.producers.diagnosis.rules.table import Rule, Weight

SURE = Weight.SURE

_LAPSED = r"(?:expired|no longer valid|(?:about to|will) expire)"
_LACKING = (
    rf"(?:(?:{CANNOT}|\bnot) (?:find|locate|read|load|open|acquire|get|obtain|refresh|renew|create"
    r"|delegate|retrieve|have)|\bno|invalid|missing|without|w/o|needs?|requires?) "
    r"(?:an? |the |any |your )?"
)
_TOKEN = (
    r"(?:scitokens?|(?:bearer|access|refresh|vault|oauth|auth\w*|id|wlcg|afs|security) ?tokens?"
    r"|(?:kerberos|krb5|afs) (?:tickets?|credentials?))"
)
_MEMORY = r"(?:(?:virtual|free|available|physical|system|main|host|shared|heap) )*(?:memory|ram\b)"
_SPACE = r"(?:(?:free|available|local|disk|storage|scratch|temporary|te?mp) )+space"
_SHORT_OF = r"(?:(?:not|do(?:es)?n't) (?:have )?enough|insufficient|out of|lack of|too little)"

# fmt: off
CREDENTIALS = (
    # A client that does not trust the server goes on to say that it has no credentials for it.
    Rule("certificate", True, r"credentials.*(?:unknown CA\b|verify (?:the )?server cert)", SURE),
    Rule("proxy_expired", True,
         rf"\bproxy{gap(6)}(?:{_LAPSED}|too short|lifetime (?:is )?(?:less|shorter|0$))"
         rf"|expired{gap(2)}proxy\b|\bproxy (?:has|is valid for) (?:less|only)"
         r"|^\s*expired \d+ \w+ ago|\bAC (?:has )?expired|\w*CreateProxy: .*expired", SURE),
    Rule("proxy_expired", True,
         rf"{_LACKING}(?:(?:valid |user |client |x\.?509 |grid |voms |cms )+proxy\b"
         r"|proxy(?: valid| file| cert| cred| deleg| at /| found|[.:,]|$))"
         rf"|proxy (?:file |certificate |credential )?(?:\S*/\S+ )?"
         rf"(?:is |was |does |could )?(?:{ABSENT}"
         r"|not valid|invalid)|proxy status: invalid|error with (?:gsi )?proxy"
         r"|error (?:getting user proxies|while checking proxy)"
         r"|please (?:run|do|use) \W?\w+-proxy-init"
         r"|x509up_u\d+.*(?:expired|not exist|no such file|not a valid)"
         r"|no voms (?:attribute|extension)|voms (?:attribute|extension)s? (?:has |have )?expired"
         r"|X509_USER_PROXY\W* (?:\w+ ){0,3}(?:not set|not defined|unset)", SURE),
    Rule("proxy_expired", True,
         rf"credentials? (?:has |have |is |are )?{_LAPSED}|expired credential"
         r"|valid credentials could not be found|(?:locate|(?:no|find) valid) credentials"
         rf"|{CANNOT} (?:receive|obtain|retrieve|renew) credentials"
         r"|no credentials (?:were )?(?:supplied|provided|found|available)", SURE),
    Rule("proxy_expired", True,
         rf"(?:token|ticket|jwt|signature|\bkey) (?:has |is |was )?{_LAPSED}|expired ?token"
         rf"|token_?expired|{_LACKING}(?:valid |usable )?{_TOKEN}|{_TOKEN} (?:is |was )?{ABSENT}"
         r"|no (?:valid|usable) token (?:was )?found|token\W* (?:is )?(?:not |in)valid\W+expired"
         r"|no credentials cache|^aklog: couldn|\.TokenNotFound|credential is required for"
         r"|failed to (?:find or )?generate a token|fail\w* (?:getting|to get) (?:a )?token", SURE,
         "Renew the token or ticket that the job uses."),
    Rule("certificate", True,
         rf"\bcert(?:ificate)?s?{gap(6)}(?:expired|not yet valid|revoked|not trusted|untrusted"
         r"|unknown authority|not valid|invalid\b|does ?n.t match|does not match|mismatch)"
         r"|(?:expired|invalid|untrusted|revoked|bad|unknown) (?:\w+ )?certificate"
         rf"|\bCRL{gap(6)}(?:expired|invalid|not yet valid)|invalid CRL"
         r"|\bCERT_(?:HAS_EXPIRED|UNTRUSTED|NOT_YET)|SSLCertVerification|\w*CertificateE(?:xc|rr)",
         SURE),
    Rule("certificate", True,
         r"cert(?:ificate)?[ _](?:chain )?(?:verif|valid)\w+[ _](?:fail|error)"
         rf"|ssl certificate problem|{CANNOT} (?:verify|validate){gap(3)}certificate"
         r"|get (?:local )?issuer certificate|(?:\w*_)?self[ _-]signed[ _]cert|unknown[ _]ca\b"
         r"|x509: |no alternative certificate|peer certificate cannot|certificate issuer"
         r"|ssl peer certificate|openssl error: .*verify|issuer is not trusted"
         r"|hostname \S+ doesn't match", SURE),
    Rule("certificate", True,
         rf"(?:not|can.t|unable to){gap(5)}trusted (?:CA )?certificate"
         r"|trusted certificates? directory (?:could not|not|does not)"
         r"|\bCA (?:cert|bundle).*(?:not found|missing|problem|no such|invalid path)"
         r"|problem with the (?:ssl ca|local (?:ssl|client)) cert|error setting certificate"
         r"|could not verify credential|signing[ _]policy|PKIX path|trustAnchors"
         r"|valid certification path|unable_to_(?:verify_leaf|get_issuer)"
         r"|curl: \((?:51|58|60|77)\)", SURE),
    Rule("certificate", True,
         r"expected \"?/CN=.*received|name of the remote (?:host|entity).*do not match"
         r"|(?:host|user)(?:cert|key)\.pem.*(?:no such|not exist|not a valid)"
         rf"|{CANNOT} (?:load|read) .*(?:host|user)(?:cert|key)\.pem"
         rf"|{CANNOT} (?:find|load|read) (?:an? |the )?(?:valid |host |user |client |CA )*"
         r"certificate", SURE),
)

EXHAUSTION = (
    Rule("out_of_space", None,
         r"no ?space ?left|quota (?:is |has been |was )?(?:exceeded|reached|exhausted|full)"
         r"|exceed\w+ (?:the |your |its )?(?:\w*(?:disk|storage|space|user|group|file) )?quota"
         r"|over quota|out of quota|\w*QuotaExceeded|\bENOSPC\b|\bEDQUOT\b|errno[ =:]+(?:28|122)\b"
         r"|(?:disk|file ?system|device|partition|volume) (?:is )?full"
         rf"|(?:{_SHORT_OF}|\bno) {_SPACE}|(?:is|ran|run|running|device) out of (?:space|disk)"
         r"|disk usage (?:has )?exceed"
         rf"|{_SHORT_OF} space (?:on|in /|left|available)|insufficient storage|storage exhausted"
         r"|disk.limit exc?eeded|\W*\[30(?:09|21)\]|kein speicherplatz|aucun espace disponible"
         rf"|^tar: .*wrote only \d+ of|{http('507')}",
         SURE),
    Rule("out_of_space", True, r"file size limit exceeded|\W*[:\])] file too large", SURE,
         "A file outgrew the limit on its size (ulimit -f) or its file system's: write smaller "
         "files."),
    Rule("out_of_memory", None,
         rf"(?:cuda|gpu|\bhip|\bmps|cudnn|cublas)\w*(?:{gap(4)})?(?:out[ _]of[ _]?memory"
         r"|alloc_failed|memoryallocation)|OOM when allocating|cupy\S*OutOfMemory"
         rf"|cudaMalloc\w*\W* fail|(?:{_SHORT_OF}|{CANNOT} allocate) (?:gpu|device|cuda) memory",
         SURE,
         "The GPU's memory ran out: use smaller batches, or raise gpus_minimum_memory."),
    Rule("out_of_memory", True,
         r"java\.lang\.OutOfMemoryError|java heap space|JavaScript heap out of memory"
         r"|GC overhead limit", SURE,
         "Raise the runtime's heap limit (-Xmx for Java, --max-old-space-size for Node), and "
         "request_memory with it."),
    Rule("out_of_memory", True, r"could not reserve enough space", SURE,
         "Java's heap (-Xmx) is larger than the job may use: lower it, or raise request_memory."),
    Rule("out_of_memory", True,
         r"out[ -]of[ -]memory|\w*OutOfMemory|(?-i:(?:\w*_)?OUT_OF_MEMORY)"
         r"|\w*MemoryError\b|(?:St9)?bad_alloc|\bENOMEM\b"
         r"|bad allocation|errno 12\]|oom[ _-]?kill"
         rf"|(?:{CANNOT} (?:re|m)?alloc(?:ate)?|(?:error|failed) (?:\w+ )?(?:re)?allocating)"
         rf"{gap(5)}(?:memory|bytes|vector|[\d.]*[kmgt]i?b\b|array|buffer|space)"
         rf"|memory (?:is )?exhausted|{_SHORT_OF} {_MEMORY}|memory is (?:not enough|insufficient)"
         rf"|memory alloc\w*{gap(4)}(?:fail|error|problem)|\b(?:[mc]|re)alloc\S* (?:has )?failed"
         r"|(?:buffer|array) allocation failed|allocation would exceed|allocation failure"
         r"|memory (?:could |can ?)not be allocated|(?-i:OOM): "
         rf"|memory limit{gap(4)}(?:exceeded|reached)|exceed\w+{gap(3)}memory (?:limit|budget)"
         r"|exceed\w+ (?:the |its )?(?:(?:max\w*|allowed|requested|allocated) )+(?:memory|rss)"
         r"|(?:due to|because of) excessive memory|(?:used|using) too much memory"
         r"|(?:exceeds?|more than) (?:the )?available (?:memory|ram\b)|allowed memory size"
         rf"|exhausted (?:the |its |all )?{_MEMORY}|exceed\w+ max[ _]?(?:[pr]ss|vsize|memory)"
         r"|exceeds maximum array size|TERM_MEMLIMIT|job killed: [vp]?mem", SURE),
)

# Faults on the way to a server. Most may well be gone on the next attempt.
NETWORK = (
    Rule("transfer", False,
         r"(?:connection|operation|read|request|handshake|transfer|connect|socket|i/o|download"
         r"|upload|file open|gateway|cache|origin|server) (?:has )?time[d ]*-?out"
         r"|timed? ?out (?:was reached|while (?:con[nt]|read|down|wait)|connecting|awaiting"
         r"|waiting for (?:a |http )?(?:response|server|header))|operation expired|timer expired"
         r"|context deadline exceeded|(?:http)?(?:socket|connect|read|header)timeout|\bETIMEDOUT\b"
         r"|(?:urlopen error|TimeoutError:|socket\.timeout:) timed out|server.*internal timeout"
         r"|timeout of \d+ seconds was reached|timeout exhausted"),
    Rule("transfer", False,
         r"connection (?:was |has been |to \S+ |to \w+ \w+ )?(?:refused|reset|aborted|closed|lost"
         r"|error|fail|broken|dropped|terminated|interrupted)|(?:lost|broken) connection"
         r"|forcibly closed|closed network connection|server (?:is )?not responding"
         r"|bad record mac|SSL_(?:read|write)\W"
         r"|\w*Connect(?:ion\w*)?E(?:rror|xception)\b|\bECONN(?:REFUSED|RESET|ABORTED)\b"
         r"|(?:network|host|server) (?:is )?(?:unreachable|down\b)|network (?:error|failure)"
         rf"|no route to host|{CANNOT} (?:connect|contact"
         r"|(?:reach|communicate with) (?:the )?(?:server|host)"
         r"|(?:open a|establish(?: an?)?) (?:\w+ )?connection)|connection unexpectedly closed"
         r"|RPC failed|ChunkedEncodingError|ftplib\.error_temp|TypeError: fetch failed"
         r"|transfer closed with|max retries exceeded with url|remote end (?:closed|hung up)"
         r"|empty reply from server|socket hang up|socket error|IncompleteRead|other side closed"
         r"|end of file from server|no data received|SocketException|server (?:disconn|clos)"
         r"|communication error on send|(?:recv|send) failure|hand ?shake fail|fatal: early EOF"
         r"|EOF occurred in violation|ssl connect error|SSL_ERROR_SYSCALL|ContentTooShort"),
    Rule("transfer", None,
         r"alert (?:protocol version|handshake failure|internal error)|wrong[ _]version[ _]number"
         r"|(?:ssl|tls)\S* .*(?:unsupported[ _]protocol|no shared cipher|secure channel)",
         advice="The job and the server could not agree on TLS: check the port, any proxy between "
         "them, and the age of the job's TLS library."),
    Rule("transfer", False,
         rf"failure in name resolution|{CANNOT} resolve (?:host|proxy)|name or service not known"
         r"|UnknownHostException|unknown host|no such host|\bE(?:NOTFOUND|AI_AGAIN)\b|gaierror"
         r"|getaddrinfo\W* fail|(?:FATAL|ERROR)\] invalid address"),
    Rule("transfer", False,
         http(r"5\d\d|408|429")
         + r"|service (?:is )?(?:temporarily |currently )?(?:un|not )available|bad gateway"
         r"|internal server error|too many requests|request throttled"),
    Rule("transfer", False,
         rf"(?:checksums?|adler32|md5(?:sum)?|integrity (?:check|verification)){gap(5)}"
         r"(?:mismatch|not match|fail|differ)|not match expected size"
         r"|transfer (?:was |is )?(?:too slow|stalled)|slow ?transfer|stopped ?transfer"
         r"|operation too slow|lack of progress|redirect limit|Error code 60\d\d\b"),
)

DENIED = (
    http("401|403")
    + r"|\b(?:401|403)\W+(?:unauthorized|forbidden)|ConsentRequired|\W*\[3010\]|\w*AccessDenied"
    r"|authori[sz]ation (?:error|fail|denied)|not authori[sz]ed|permission refused"
    r"|(?:^|\W*: )(?:forbidden|unauthorized)\W*$"
)
NOT_FOUND = (
    http("404|410")
    + r"|\b404\W+not found|\W*\[3011\]|NoSuchKey|NoSuchBucket|Specification\.FileNotFound"
    r"|ClientError\.NotFound|specified (?:key|bucket) does not exist"
)
FILE_SYSTEM_FAULT = (
    r"(?:transport endpoint is not connected|stale (?:nfs )?file handle|input/output error"
    r"|remote i/o error|transport endpoint shutdown)"
)
# fmt: on
