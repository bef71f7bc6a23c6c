dmlref_add_commands(dmlref_check COMMANDS check run compare bench serve
  LIBRARIES dmlref_generate dmlref_localize dmlref_reports)
