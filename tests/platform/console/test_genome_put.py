from lamarck.owner.files import encoded
from lamarck_boot.tree import File
from tests.support.colony import PROVIDER_KEY


async def put(colony, files):
    tree = encoded({path: File(text.encode()) for path, text in files.items()})
    body = {path: file.model_dump(mode="json") for path, file in tree.items()}
    return await colony.http.post("/agents/ada/genome", json={"files": body})


async def test_files_are_merged_redacted_and_checked(colony):
    await colony.spawn("ada", files={"LESSONS.md": "old\n"})
    before = await colony.genome("ada")
    given = {
        "harness/extra.py": f"KEY = '{PROVIDER_KEY}'",
        "LESSONS.md": "new\n",
        "ANCESTRY.md": "made up",
    }
    assert (await put(colony, given)).json()["kind"] == "owner"

    after = await colony.genome("ada")
    assert PROVIDER_KEY not in after.pop("harness/extra.py")
    assert after == before | {"LESSONS.md": "old\nnew\n"}
    for bad in ({"../out": "x"}, {"workspace/.private/a": "x"}, {"SOUL.md": before["SOUL.md"]}):
        assert (await put(colony, bad)).is_client_error
    assert len(await colony.get("/agents/ada/genome/versions")) == 2
