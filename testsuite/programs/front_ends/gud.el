;; Drive Emacs's own front end as a user would, and write each place that it shows to the file `stops`.
(require 'gdb-mi)

(defun await (done)
  (let ((end (+ (float-time) (string-to-number (getenv "TIME_LIMIT")))))
    (while (and (not (funcall done)) (< (float-time) end))
      (accept-process-output nil 0.05))))

(defun shown ()
  (and gud-last-last-frame
       (format "%s:%s" (file-name-nondirectory (car gud-last-last-frame)) (cdr gud-last-last-frame))))

(defun is-idle () (and (not gud-running) (null gdb-handler-list) (not gdb-first-prompt)))

(gdb (format "%s -i=mi --args %s %s %s"
             (getenv "DEBUGGER") (getenv "PYTHON") (getenv "PROGRAM") (getenv "ARGUMENT")))
(await #'is-idle)
(find-file (getenv "PROGRAM"))
(forward-line (1- (string-to-number (getenv "LINE"))))
(gud-break 1)
(await (lambda () (and gdb-breakpoints-list (is-idle))))
(dolist (command '(gud-run gud-next gud-next gud-next gud-step gud-finish))
  (let ((before (shown)))
    (funcall command 1)
    (await (lambda () (and (not (equal (shown) before)) (is-idle)))))
  (write-region (format "%s\n" (shown)) nil (expand-file-name "stops" (getenv "HOME")) t 0))
