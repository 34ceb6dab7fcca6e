target_sources(hsde PRIVATE fisher.cpp objective.cpp posterior_table.cpp time_rule.cpp)
