from dataclasses import dataclass
from urllib.parse import urlencode

import pytest
from pyarrow.fs import FileSelector, FileSystem, LocalFileSystem
from support.s3 import s3_server

import tieout
from tieout.config.connections import Connections
from tieout.config.files import FileReading
from tieout.engines import connect
from tieout.model.selection import Selection


@dataclass(frozen=True)
class Place:
    """A folder or a bucket, read and written through Arrow and never through Tieout."""

    url: str
    files: FileSystem
    root: str

    def write(self, name, content):
        if self.files.type_name == "local":
            self.files.create_dir(f"{self.root}/{name}".rpartition("/")[0])
        with self.files.open_output_stream(f"{self.root}/{name}", compression=None) as out:
            out.write(content.encode() if isinstance(content, str) else content)
        return self

    def read(self, name):
        with self.files.open_input_file(f"{self.root}/{name}") as file:
            return file.read()

    def all_names(self):
        found = self.files.get_file_info(FileSelector(self.root, allow_not_found=True, recursive=True))
        return sorted(one.path.removeprefix(f"{self.root}/") for one in found if one.is_file)

    def names(self):
        return [name for name in self.all_names() if "/_" not in f"/{name}"]

    def staged(self):
        return [name for name in self.all_names() if "_tieout/" in name and not name.endswith("/lock")]

    def engine(self):
        return connect(Connections().address(self.url))

    def table(self, name, **options):
        """What Tieout reads: the types by column, and the rows."""
        source = self.engine().source(Selection(name, file=FileReading(**options)))
        types = {column.name: column.declared for column in source.columns}
        return types, [tuple(row.values()) for batch in source.read(list(types)) for row in batch.to_pylist()]

    def receive(self, database, name, settings=None, **file):
        return tieout.copy(database.url, "t", self.url, name, target_settings={"file": file}, **settings or {})


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def disk(tmp_path):
    return Place(str(tmp_path / "out"), LocalFileSystem(), str(tmp_path / "out"))


@pytest.fixture
def bucket(minio):
    name, options = minio.new_bucket(), urlencode({"endpoint_url": minio.endpoint, "region_name": minio.region})
    return Place(f"s3://{minio.access_key}:{minio.secret_key}@{name}/in?{options}", minio.filesystem(), f"{name}/in")


@pytest.fixture(params=["disk", "bucket"])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def exports(minio):
    """A whole bucket, and the Airflow connection that reaches it."""
    extra = {"endpoint_url": minio.endpoint, "region_name": minio.region}
    connection = {"conn_type": "aws", "login": minio.access_key, "password": minio.secret_key, "extra": extra}
    return Place("aws_default", minio.filesystem(), minio.new_bucket()), connection
