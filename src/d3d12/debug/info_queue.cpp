// ID3D12InfoQueue, which holds the messages of both libraries.
#include "d3d12/debug/interfaces.h"
#include "d3d12/debug/message_filter.h"
#include "d3d12/debug/tear_off.h"
#include "d3d12/shared/methods.h"

#include <deque>
#include <map>
#include <set>

namespace dmlref::d3d12::debug {

class MessageStore final : public Subscriber {
public:
    struct Stored {
        D3D12_MESSAGE header;
        std::string text;
    };
    struct Callback {
        D3D12MessageFunc function;
        bool ignoresFilters;
        void* context;
    };
    /// The last one counts. The first is never popped.
    using FilterStack = std::vector<MessageFilter>;

    bool take(const D3D12_MESSAGE& message) override {
        const std::lock_guard lock(mutex);
        const bool isAllowed = storageFilters.back().passes(message);
        for (const auto& [cookie, callback] : std::map(callbacks)) {
            if (isAllowed || callback.ignoresFilters) {
                callback.function(message.Category, message.Severity, message.ID, message.pDescription,
                                  callback.context);
            }
        }
        ++(isAllowed ? allowedCount : deniedCount);
        if (isAllowed) {
            messages.push_back({message, message.pDescription});
            keepLimit();
            // Direct3D 12 would stop in the debugger, or without one crash.
            if (breakingCategories.contains(message.Category) || breakingSeverities.contains(message.Severity) ||
                breakingIds.contains(message.ID)) {
                com::exitBecause(fmt::format("ID3D12InfoQueue is set to break on {}", message.pDescription).c_str());
            }
        }
        return !isMuted;
    }

    void keepLimit() {
        for (; messages.size() > limit; ++discardedCount) {
            messages.pop_front();
        }
    }

    std::vector<const Stored*> retrievable() const {
        std::vector<const Stored*> passed;
        for (const Stored& message : messages) {
            if (retrievalFilters.back().passes(message.header)) {
                passed.push_back(&message);
            }
        }
        return passed;
    }

    /// A callback may read the queue.
    std::recursive_mutex mutex;
    std::deque<Stored> messages;
    UINT64 limit = D3D12_INFO_QUEUE_DEFAULT_MESSAGE_COUNT_LIMIT;
    UINT64 allowedCount = 0;
    UINT64 deniedCount = 0;
    UINT64 discardedCount = 0;
    FilterStack storageFilters{1};
    FilterStack retrievalFilters{1};
    std::set<D3D12_MESSAGE_CATEGORY> breakingCategories;
    std::set<D3D12_MESSAGE_SEVERITY> breakingSeverities;
    std::set<D3D12_MESSAGE_ID> breakingIds;
    bool isMuted = false;
    std::map<DWORD, Callback> callbacks;
    DWORD lastCookie = 0;
};

namespace {

using FilterStack = MessageStore::FilterStack;

/// The protocol of the methods that fill the caller's memory. Returns `result` if it is to be filled.
template <typename T>
T* requireRoom(T* result, SIZE_T* length, size_t needed) {
    SIZE_T& room = com::dereference(length, "the byte length");
    require(result == nullptr || room >= needed, "the byte length", room, "it must be at least {}", needed);
    room = needed;
    return result;
}

void getFilter(const FilterStack& stack, D3D12_INFO_QUEUE_FILTER* filter, SIZE_T* length) {
    if (requireRoom(filter, length, stack.back().packedSize()) != nullptr) {
        stack.back().pack(*filter);
    }
}

void pushFilter(FilterStack& stack, const D3D12_INFO_QUEUE_FILTER* filter) {
    MessageFilter pushed;
    pushed.add(com::dereference(filter, "pFilter"));
    stack.push_back(std::move(pushed));
}

void popFilter(FilterStack& stack) {
    if (stack.size() > 1) {
        stack.pop_back();
    }
}

template <typename T>
void setBreak(std::set<T>& breaking, T value, BOOL isEnabled) {
    if (isEnabled) {
        breaking.insert(value);
    } else {
        breaking.erase(value);
    }
}

class InfoQueue final : public TearOff<ID3D12InfoQueue1, ID3D12InfoQueue> {
public:
    using Api = ID3D12InfoQueue1;

    InfoQueue(ID3D12Device* device, std::shared_ptr<MessageStore> store)
        : TearOff(device), owner_(std::move(store)), store_(*owner_) {}

    HRESULT STDMETHODCALLTYPE GetMessage(UINT64 index, D3D12_MESSAGE* result, SIZE_T* length) noexcept override {
        return run("ID3D12InfoQueue::GetMessage", [&] {
            const auto messages = store_.retrievable();
            require(index < messages.size(), "MessageIndex", index, "the queue has {} messages", messages.size());
            const MessageStore::Stored& message = *messages[index];
            const size_t textSize = message.text.size() + 1;
            if (requireRoom(result, length, sizeof *result + textSize) != nullptr) {
                *result = message.header;
                result->pDescription = static_cast<char*>(std::memcpy(result + 1, message.text.c_str(), textSize));
            }
        });
    }

    HRESULT STDMETHODCALLTYPE AddMessage(D3D12_MESSAGE_CATEGORY category, D3D12_MESSAGE_SEVERITY severity,
                                         D3D12_MESSAGE_ID id, LPCSTR text) noexcept override {
        return run("ID3D12InfoQueue::AddMessage", [&] {
            store_.take({category, severity, id, text, std::strlen(&com::dereference(text, "pDescription")) + 1});
        });
    }

    HRESULT STDMETHODCALLTYPE AddApplicationMessage(D3D12_MESSAGE_SEVERITY severity, LPCSTR text) noexcept override {
        return AddMessage(D3D12_MESSAGE_CATEGORY_APPLICATION_DEFINED, severity,
                          D3D12_MESSAGE_ID_STRING_FROM_APPLICATION, text);
    }

    HRESULT STDMETHODCALLTYPE RegisterMessageCallback(D3D12MessageFunc function, D3D12_MESSAGE_CALLBACK_FLAGS flags,
                                                      void* context, DWORD* cookie) noexcept override {
        return run("ID3D12InfoQueue1::RegisterMessageCallback", [&] {
            require(function != nullptr, "CallbackFunc", "null", "it is required");
            com::dereference(cookie, "pCallbackCookie") = ++store_.lastCookie;
            store_.callbacks[*cookie] = {function, (flags & D3D12_MESSAGE_CALLBACK_IGNORE_FILTERS) != 0, context};
        });
    }

    HRESULT STDMETHODCALLTYPE UnregisterMessageCallback(DWORD cookie) noexcept override {
        return run("ID3D12InfoQueue1::UnregisterMessageCallback", [&] {
            require(store_.callbacks.erase(cookie) == 1, "CallbackCookie", cookie, "no callback has it");
        });
    }

    // clang-format off
#define DO(Name, count, ...) \
    DMLREF_METHOD(Name, count) { return static_cast<ResultOf<&Api::Name>>(run("ID3D12InfoQueue::" #Name, [&] { __VA_ARGS__; })); }
#define GET(Name, count, value) \
    DMLREF_METHOD(Name, count) { \
        ResultOf<&Api::Name> result = 0; \
        run("ID3D12InfoQueue::" #Name, [&] { result = value; }); \
        return result; \
    }
#define FILTERS(Kind, stack) \
    DO(Add##Kind##FilterEntries, 1, stack.back().add(com::dereference(argument0, "pFilter"))) \
    DO(Get##Kind##Filter, 2, getFilter(stack, argument0, argument1)) \
    DO(Clear##Kind##Filter, 0, stack.back() = {}) \
    DO(PushEmpty##Kind##Filter, 0, stack.emplace_back()) \
    DO(PushCopyOf##Kind##Filter, 0, stack.push_back(stack.back())) \
    DO(Push##Kind##Filter, 1, pushFilter(stack, argument0)) \
    DO(Pop##Kind##Filter, 0, popFilter(stack)) \
    GET(Get##Kind##FilterStackSize, 0, stack.size())
#define BREAKS(Kind, set) \
    DO(SetBreakOn##Kind, 2, setBreak(set, argument0, argument1)) GET(GetBreakOn##Kind, 1, set.contains(argument0))

    DO(SetMessageCountLimit, 1, store_.limit = argument0; store_.keepLimit())
    DO(ClearStoredMessages, 0, store_.messages.clear())
    DO(SetMuteDebugOutput, 1, store_.isMuted = argument0 != FALSE)
    GET(GetMessageCountLimit, 0, store_.limit)
    GET(GetMuteDebugOutput, 0, store_.isMuted)
    GET(GetNumMessagesAllowedByStorageFilter, 0, store_.allowedCount)
    GET(GetNumMessagesDeniedByStorageFilter, 0, store_.deniedCount)
    GET(GetNumMessagesDiscardedByMessageCountLimit, 0, store_.discardedCount)
    GET(GetNumStoredMessages, 0, store_.messages.size())
    GET(GetNumStoredMessagesAllowedByRetrievalFilter, 0, store_.retrievable().size())
    FILTERS(Storage, store_.storageFilters)
    FILTERS(Retrieval, store_.retrievalFilters)
    BREAKS(Category, store_.breakingCategories)
    BREAKS(Severity, store_.breakingSeverities)
    BREAKS(ID, store_.breakingIds)

private:
    HRESULT run(const char* method, FunctionRef<void()> body) noexcept {
        return com::guard(method, [&] {
            const std::lock_guard lock(store_.mutex);
            body();
        });
    }

    std::shared_ptr<MessageStore> owner_;
    MessageStore& store_;
};
// clang-format on

} // namespace

std::shared_ptr<MessageStore> makeMessageStore() {
    auto store = std::make_shared<MessageStore>();
    subscribe(store);
    return store;
}

ComPtr<IUnknown> makeInfoQueue(ID3D12Device* device, std::shared_ptr<MessageStore> store) {
    return com::make<InfoQueue>(device, std::move(store)).Get();
}

} // namespace dmlref::d3d12::debug
