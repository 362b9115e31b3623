if(IDEM_TESTS)
  add_executable(simulate_records tests/simulation/records.c)
  add_executable(simulate_locks tests/simulation/locks.c tests/simulation/fibers.c)
  foreach(program simulate_records simulate_locks)
    target_sources(${program} PRIVATE tests/simulation/model.c)
    target_include_directories(${program} PRIVATE tests)
    target_compile_options(${program} PRIVATE -Wall)
    target_link_libraries(${program} PRIVATE library_objects)
  endforeach()

  set(simulated clock_gettime nanosleep getrandom
    pthread_create pthread_join pthread_cond_clockwait pthread_cond_signal
    store_open store_close store_apply
    redis_open redis_close redis_set_patience redis_ready redis_was_refused redis_identity redis_run)
  list(TRANSFORM simulated PREPEND LINKER:--wrap=)
  target_link_options(simulate_locks PRIVATE ${simulated})
endif()
