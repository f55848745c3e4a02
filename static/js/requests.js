// Sends a form to a view that answers in JSON. A refusal, or a failure on the way, is thrown as an error to show.
export async function post(address, body, unreachable) {
  const response = await fetch(address, { method: "POST", body }).catch(() => {
    throw new Error(unreachable);
  });
  if (response.redirected) throw new Error("You have been logged out. Reload the page.");
  if (!response.ok) throw new Error(`The server refused the request (${response.status} ${response.statusText}).`);
  const answer = await response.json();
  if (answer.refusal) throw new Error(answer.refusal.replace(/(?<![.?])$/, "."));
  return answer;
}
