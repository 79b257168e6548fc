"""The Lambda export: its template, and its function under API Gateway's events and simulated AWS."""

import base64
import json
import re
import subprocess
import sys
import zipfile
from importlib.metadata import packages_distributions
from types import SimpleNamespace

import boto3
import httpx
import pytest
from cfnlint.api import lint
from cfnlint.decode import cfn_yaml
from support import OVATE, RED, environment, json_of

import fieldkey
from fieldkey.backbones.preprocessing import Leaf
from fieldkey.decision.answer import FIELDS
from fieldkey.exporting.lambda_function import write_lambda
from fieldkey.key.profile import profile
from fieldkey.server.aws import function

HOST = "abc123.execute-api.us-east-1.amazonaws.com"
DEVICE = {"X-Device-Key": "0123456789abcdef" * 2}
LARGEST_EVENT = 6 * 2**20
NOTICE = 'Call "112": ${now}\n# or sooner'


def http_api_event(request, stage="$default"):
    """Payload format 2.0."""
    path = request.url.path if stage == "$default" else f"/{stage}{request.url.path}"
    http = {"method": request.method, "path": path, "protocol": "HTTP/1.1", "sourceIp": "192.0.2.1", "userAgent": "x"}
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": request.url.query.decode(),
        "headers": dict(request.headers) | {"x-forwarded-port": "443", "x-forwarded-proto": "https"},
        "requestContext": {"apiId": "abc123", "domainName": HOST, "http": http, "routeKey": "$default", "stage": stage},
        "body": base64.b64encode(request.read()).decode(),
        "isBase64Encoded": True,
    }


def rest_api_event(request):
    """Payload format 1.0."""
    path, query = request.url.path, dict(request.url.params)
    return {
        "resource": "/{proxy+}",
        "path": path,
        "httpMethod": request.method,
        "headers": dict(request.headers),
        "multiValueHeaders": {name: [value] for name, value in request.headers.items()},
        "queryStringParameters": query or None,
        "multiValueQueryStringParameters": {name: [value] for name, value in query.items()} or None,
        "pathParameters": {"proxy": path[1:]},
        "requestContext": {"stage": "v1", "path": f"/v1{path}", "identity": {"sourceIp": "192.0.2.1"}},
        "body": base64.b64encode(request.read()).decode(),
        "isBase64Encoded": True,
    }


def gateway(event_of=http_api_event, headers=None):
    """A client whose requests reach the function as events."""

    def invoke(request):
        event = json.dumps(event_of(request))
        assert len(event) <= LARGEST_EVENT
        reply = json.loads(json.dumps(function.handler(json.loads(event), None)))
        body = base64.b64decode(reply["body"]) if reply.get("isBase64Encoded") else reply["body"].encode()
        return httpx.Response(reply["statusCode"], headers=reply["headers"], content=body)

    return httpx.Client(base_url=f"https://{HOST}", headers=headers, transport=httpx.MockTransport(invoke))


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lambda") / "stack"
    steps = fieldkey.export(trained.path, folder, to="lambda", notice=NOTICE, with_photos=True).next_steps
    (archive,) = folder.glob("*.zip")
    resources = cfn_yaml.load(str(folder / "template.yaml"))["Resources"]
    return SimpleNamespace(folder=folder, steps=steps, archive=archive, resources=resources)


@pytest.fixture
def stack(exported, aws, monkeypatch):
    """The template's resources, made as it describes them. `calls` gathers what the function asks of them."""
    properties = {name: resource["Properties"] for name, resource in exported.resources.items()}
    s3, secrets = boto3.client("s3"), boto3.client("secretsmanager")
    s3.create_bucket(Bucket="bucket")
    s3.upload_file(exported.archive, "bucket", exported.archive.name)
    boto3.client("dynamodb").create_table(TableName="history", **properties["History"])
    token = secrets.get_random_password(**properties["Token"]["GenerateSecretString"])["RandomPassword"]
    secrets.create_secret(Name="token", SecretString=token)
    for name, value in properties["Function"]["Environment"]["Variables"].items():
        monkeypatch.setenv(name, value["Ref"].lower() if isinstance(value, dict) else str(value))
    calls = set()

    def record(model, **_):
        calls.add(f"{model.service_model.service_name}:{model.name}")

    boto3.DEFAULT_SESSION.events.register("before-call", record)
    yield SimpleNamespace(s3=s3, calls=calls, authorized={"Authorization": f"Bearer {token}"})
    boto3.DEFAULT_SESSION.events.unregister("before-call", record)
    function.application.cache_clear()


def test_the_template_passes_cfn_lint(exported, aws):
    assert lint((exported.folder / "template.yaml").read_text(encoding="utf-8")) == []
    assert exported.resources["Function"]["Properties"]["Handler"] == f"{function.__name__}.handler"
    assert any(exported.archive.name in step for step in exported.steps)


def test_the_function_serves_the_whole_api_with_only_the_rights_it_uses(stack, exported, key, photo):
    photos = [photo(RED), photo(RED, 901)]
    (expected,) = key.identify([content for _, (_, content) in photos], together=True)
    shown = profile(key, NOTICE, with_photos=True)
    picture = shown.classes[0].photos[0]
    for number, event_of in enumerate([http_api_event, lambda r: http_api_event(r, "live"), rest_api_event], 1):
        client = gateway(event_of, stack.authorized | {"X-Device-Key": str(number) * 32, "Origin": f"https://{HOST}"})
        client.post("/v1/identify", files=photos[:1], data={"specimen": "a"}).raise_for_status()
        answer = client.post("/v1/identify", files=photos, data={"specimen": "a"}).json()
        assert {name: answer[name] for name in FIELDS} == expected.as_dict() | {"file": "photo.jpg"}
        assert client.get("/v1/history", params={"label": RED}).json()["entries"] == [answer]
        assert client.get("/v1/history", params={"label": OVATE}).json()["entries"] == []
        assert client.get("/v1/stats").json() == {"identifications": number, "devices": number}
        assert client.get("/v1/key").json() == shown.model_dump()
        assert client.get(f"/v1/key/{picture}").content == key.read_file(picture)
        assert gateway(event_of).get("/").headers["content-type"].startswith("text/html")
        assert gateway(event_of).post("/v1/identify", files=photos).status_code == 401

    statements = exported.resources["Role"]["Properties"]["Policies"][0]["PolicyDocument"]["Statement"]
    assert stack.calls == {action for each in statements for action in each["Action"] if not action.startswith("logs:")}
    assert "*" not in json.dumps(statements)


def test_the_largest_upload_fits_in_an_event(stack, photo):
    client = gateway(headers=stack.authorized)
    limit, content = client.get("/health").json()["max_upload_bytes"], photo(OVATE)[1][1]
    assert client.post("/v1/identify", files={"images": content.ljust(limit - 500)}).json()["best_match"] == OVATE
    assert client.post("/v1/identify", files={"images": content.ljust(limit)}).status_code == 413


def test_a_missing_token_key_or_table_gives_503(stack, exported, monkeypatch, photo):
    client = gateway(headers=stack.authorized)
    with monkeypatch.context() as changed:
        changed.delenv("FIELDKEY_TOKEN_SECRET")
        assert client.get("/v1/key").status_code == 503
    stack.s3.delete_object(Bucket="bucket", Key=exported.archive.name)
    assert "key is uploaded" in client.get("/v1/key").json()["detail"]
    stack.s3.upload_file(exported.archive, "bucket", exported.archive.name)
    assert client.get("/v1/key").status_code == 200
    boto3.client("dynamodb").delete_table(TableName="history")
    assert client.post("/v1/identify", files=[photo(OVATE)], headers=DEVICE).status_code == 503


def test_the_written_source_needs_only_the_pinned_packages(exported, photo, tmp_path):
    def normal(name):
        return name.lower().replace("_", "-")

    lines = (exported.folder / "function" / "requirements.txt").read_text().splitlines()
    pinned = {normal(re.fullmatch(r"([\w-]+)==[\w.]+", line)[1]) for line in lines if not line.startswith("#")}
    others = [name for name, homes in packages_distributions().items() if not {*map(normal, homes)} & pinned]
    absent = set(others) - sys.stdlib_module_names - {"fieldkey"}
    with zipfile.ZipFile(exported.archive) as archive:
        archive.extractall(tmp_path)
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent!r}))
from fieldkey.server.aws import function
print(function.__file__)
key = function.Key.load(sys.argv[1])
print(key.identify([sys.argv[2]] * 2 + [sys.stdin.buffer.read()], together=True)[0].best_match)
"""
    ran = subprocess.run(
        [sys.executable, "-B", "-c", script, tmp_path, tmp_path / "checks" / "1.jpg"],
        cwd=exported.folder / "function",
        env=environment({"FIELDKEY_RUNTIME": None}),
        input=photo(OVATE)[1][1],
        capture_output=True,
    )
    assert {"scipy", "openvino", "uvicorn"} & absent
    assert ran.stdout.decode().splitlines()[1:] == [OVATE], ran.stderr.decode()
    assert ran.stdout.decode().startswith(str(exported.folder))


def test_training_photos_stay_out_unless_asked_for(key, tmp_path):
    write_lambda(key, tmp_path, "", with_photos=False)
    with zipfile.ZipFile(next(tmp_path.glob("*.zip"))) as archive:
        assert {*archive.namelist()} == {
            "MODEL-LICENSE.txt",
            "key.json",
            "model.onnx",
            "profile.json",
            "checks/1.jpg",
            "checks/2.jpg",
        }


def test_a_key_that_cannot_run_there_is_refused(spare_key, tmp_path):
    key = fieldkey.Key.load(spare_key)
    with pytest.raises(fieldkey.FieldkeyError, match="Lambda can send only"):
        write_lambda(key, tmp_path, "x" * 5_000_000, False)

    manifest = json_of(spare_key / "key.json")
    manifest["checks"][0]["subject"] = [-value for value in manifest["checks"][0]["subject"]]
    (spare_key / "key.json").write_text(json.dumps(manifest))
    with pytest.raises(fieldkey.FieldkeyError, match="fails its self-check"):
        write_lambda(key, tmp_path, "", False)

    key.manifest = key.manifest.model_copy(update={"preprocessing": Leaf(size=256, extractor="sift")})
    with pytest.raises(fieldkey.FieldkeyError, match=r"scikit-image.*250 MB"):
        write_lambda(key, tmp_path, "", False)
