"""A throwaway MinIO on loopback."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import pytest
from support.servers import free_port, missing, wait_until

REGION = "us-east-1"


@dataclass(frozen=True)
class S3Server:
    endpoint: str
    access_key: str
    secret_key: str
    region: str = REGION

    def filesystem(self):
        from pyarrow.fs import S3FileSystem

        return S3FileSystem(
            endpoint_override=self.endpoint,
            access_key=self.access_key,
            secret_key=self.secret_key,
            region=self.region,
            allow_bucket_creation=True,
        )

    def new_bucket(self):
        name = f"bucket-{secrets.token_hex(4)}"
        self.filesystem().create_dir(name)
        return name


@contextmanager
def s3_server(folder):
    if not (program := shutil.which("minio")):
        missing("minio is not on PATH. Install it with `micromamba install -c conda-forge minio-server`.")
    address = f"127.0.0.1:{free_port()}"
    server = S3Server(f"http://{address}", "tieout", secrets.token_hex(16))
    environment = {
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
        "MINIO_ROOT_USER": server.access_key,
        "MINIO_ROOT_PASSWORD": server.secret_key,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command = [program, "server", "--quiet", "--address", address, str(folder / "objects")]
    with pytest.MonkeyPatch.context() as patch, subprocess.Popen(command, env=environment) as process:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # or the AWS SDK asks the cloud's metadata address
        try:
            wait_until(lambda: _answers(server, process), "MinIO")
            yield server
        finally:
            process.kill()


def _answers(server, process):
    assert process.poll() is None, "MinIO did not start."
    with suppress(httpx.TransportError):
        return httpx.get(f"{server.endpoint}/minio/health/cluster", trust_env=False).is_success
    return False
