from lamarck_ledger.settings import Section


class SearchSettings(Section):
    pass
