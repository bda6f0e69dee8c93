"""Files to tables. A format's quirks stay inside its reader, and no reader knows a metric."""
