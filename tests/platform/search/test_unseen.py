from lamarck.jobs import catalogue
from lamarck.jobs.records import Split
from lamarck.search.unseen import generate_if_needed


async def test_the_first_sealed_jobs_come_from_every_generator(start_colony):
    generators = [{"dataset": "products"}, {"dataset": "lcm"}]
    colony = await start_colony(
        {"jobs": {"generators": generators}, "search": {"generated_tasks": 5}}
    )
    db, revision = colony.parts.core.db, await colony.parts.core.settings.current()
    assert await generate_if_needed(db, revision.settings) == 5
    jobs = await db.read(catalogue.of_split, Split.SEALED)
    assert ["LCM" in job.prompt for job in jobs] == [False, True, False, True, False]
