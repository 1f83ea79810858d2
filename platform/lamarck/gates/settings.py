from lamarck_ledger.settings import Section


class GateSettings(Section):
    pass
