"""The names of the files that the bootstrap, the job and the auditor share."""

# In the repository
PROTOCOL = "protocol.toml"
AUTHORIZATION = "authorization.json"
STATE = ".sealrun"
RESULTS = "results"

# In the state folder
EXPECTED_RECEIPT = "expected-receipt.json"
PUSH_HOLD = "hold"

# In a run's output folder
BUNDLE = "bundle"
ARCHIVE = "archive"
FAILED = "failed"

# In a stage's work folder
RECEIPT = "receipt.json"
STOP = "stop.json"

# In a bundle
MANIFEST = "manifest.sigstore.json"
SIGNER = "signer.pem"
START = "start.json"
REPORT = "report.json"
FAILURE = "failure.json"
SERVICES = "services.json"
OBJECTS = "source/objects"
TIMESTAMP = "timestamp.tsr"
RECEIPT_BEFORE = "receipts/before.json"
RECEIPT_AFTER = "receipts/after.json"
BILL_OF_MATERIALS = "image.cdx.json"
GITHUB = "github"
BEACON = "beacon"
STUDIES = "studies"
