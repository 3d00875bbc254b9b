"""Great Expectations: the reconciliation suite, content suites and Data Docs."""

from tieout.quality.suites import Outcome, Suites, check_suite

__all__ = ["Outcome", "Suites", "check_suite"]
