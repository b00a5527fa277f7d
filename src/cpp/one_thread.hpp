// Makes a series of driver calls on one thread, whichever threads ask for them.

#ifndef PYCUDA_HEADER_SEEN_ONE_THREAD_HPP
#define PYCUDA_HEADER_SEEN_ONE_THREAD_HPP

#include <functional>
#include <memory>
#include <boost/thread/condition_variable.hpp>
#include <boost/thread/thread.hpp>
#include <cuda.h>
#ifndef _WIN32
#include <unistd.h>
#endif

namespace pycuda
{
  // Callers must take turns.
  class one_thread : boost::noncopyable
  {
    private:
      boost::mutex m_mutex;
      boost::condition_variable m_changed;
      std::function<void()> m_job;
      bool m_stopping = false;
      const long m_process = process();
      boost::thread m_thread;  // last, because it uses the others from its start

      static long process()
      {
#ifdef _WIN32
        return 0;
#else
        return getpid();
#endif
      }

      void serve()
      {
        boost::unique_lock<boost::mutex> lock(m_mutex);
        while (!m_stopping)
        {
          if (m_job)
          {
            m_job();
            m_job = nullptr;
            m_changed.notify_all();
          }
          m_changed.wait(lock);
        }
      }

    public:
      one_thread() : m_thread([this] { serve(); }) { }

      ~one_thread()
      {
        {
          boost::unique_lock<boost::mutex> lock(m_mutex);
          m_stopping = true;
          m_changed.notify_all();
        }
        m_thread.join();
      }

      // A forked child has no such thread, and would wait for it in run() and in the destructor.
      bool lost_in_fork() const { return m_process != process(); }

      // Runs in the caller's context. The call must not throw.
      CUresult run(const std::function<CUresult()> &call)
      {
        CUresult result = CUDA_SUCCESS;
        CUcontext context = NULL;
        cuCtxGetCurrent(&context);

        boost::unique_lock<boost::mutex> lock(m_mutex);
        m_job = [&] {
          cuCtxSetCurrent(context);
          result = call();
          cuCtxSetCurrent(NULL);
        };
        m_changed.notify_all();
        while (m_job)
          m_changed.wait(lock);
        return result;
      }
  };
}

#endif
