"""Great Expectations: the reconciliation suite, content suites and Data Docs."""

from tieout.quality.suites import SuiteResult, Suites, check_suite

__all__ = ["SuiteResult", "Suites", "check_suite"]
