import { useLayoutEffect, useRef, useState } from 'preact/hooks';

const PAUSE_MS: number = 150;

/**
 * The answer to `question`, which is asked once typing pauses, or at once if it was there from the start.
 * The answer to an earlier question is never given.
 */
export function useAnswer<Answer>(question: string | undefined, ask: () => Promise<Answer>): Answer | undefined {
  const [last, setLast] = useState<{ question: string; answer: Answer }>();
  const pauseMs = useRef(0);
  useLayoutEffect(() => {
    let isWanted = true;
    const timer = setTimeout(async () => {
      if (!question) return;
      const answer = await ask();
      if (isWanted) setLast({ question, answer });
    }, pauseMs.current);
    pauseMs.current = PAUSE_MS;
    return () => {
      isWanted = false;
      clearTimeout(timer);
      setLast(undefined);
    };
  }, [question]);
  return last?.question === question ? last?.answer : undefined;
}
