# Run by CPack on the staged files: what a .deb has beyond cmake --install, which must never
# overwrite a site's settings.
set(root ${CPACK_TEMPORARY_DIRECTORY})
file(MAKE_DIRECTORY ${root}/etc/default ${root}/etc/wattle)
file(COPY_FILE ${CMAKE_CURRENT_LIST_DIR}/../systemd/default ${root}/etc/default/wattle)
file(COPY_FILE ${CMAKE_CURRENT_LIST_DIR}/copyright ${root}/usr/share/doc/wattle/copyright)
execute_process(COMMAND gzip -9nf ${root}/usr/share/man/man1/wattle.1 COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX ${root} COMMAND_ERROR_IS_FATAL ANY)
