/* Receive the messages of dmlref's DirectML and Direct3D 12, which otherwise go to stderr. */
#ifndef DMLREF_MESSAGES_H
#define DMLREF_MESSAGES_H

#ifdef __cplusplus
extern "C" {
#endif

/* `where` is an API method, "debug layer", "capture" or "device removed". Both strings are UTF-8 and last only for the
 * call. Calls come from any thread, one at a time. A handler must not throw or call either library. */
typedef void (*DmlrefMessageHandler)(void* context, const char* where, const char* message);

/* In libdirectml. Applies to every device of the process. A null handler restores stderr. */
void dmlrefSetMessageHandler(DmlrefMessageHandler handler, void* context);

#ifdef __cplusplus
}
#endif

#endif
